"""A build context: the Dockerfiles, the builders, and the layers that they copy."""

import io
import os
import shutil
import stat
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tfbuild.executors.docker.images import Image, ImageStage, builder_files
from tfbuild.toolchain.store import Store
from tfbuild.util.trees import walk

# A file's text, or the file or link to copy.
Entry = tuple[str, str | Path]


def entries(images: Sequence[Image], stages: Sequence[ImageStage], store: Store) -> Iterator[Entry]:
    """Every file of the context that these stages need, by its name there."""
    yield "Dockerfile", images[0].dockerfile
    yield from ((f"{image.name}.Dockerfile", image.dockerfile) for image in images)
    yield from builder_files(images).items()
    folders = {
        stage.links_folder: _links(stage.root.links, store.cache.folder()) for stage in stages
    }
    for layer in (layer for stage in stages for layer in stage.root.layers if not layer.builder):
        folders[f"layers/{layer.key}"] = store.folder_of(layer)
    for name, folder in folders.items():
        yield from ((f"{name}/{inner}", folder / inner) for inner in walk(folder))


def base_entries(links: Mapping[str, str], etc: Path | None, scratch: Path) -> Iterator[Entry]:
    """The files of a root whose other layers are mounted."""
    yield from ((name, scratch / name) for name in walk(_links(links, scratch)))
    if etc:
        yield from ((f"etc/{name}", etc / name) for name in walk(etc))


def _links(links: Mapping[str, str], folder: Path) -> Path:
    for path, destination in links.items():
        link = folder / path.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(destination)
    (folder / "tmp").mkdir()
    (folder / "tmp/.keep").touch()
    return folder


def _mode(source: str | Path) -> int:
    """Whatever the umask was, any user of the image must be able to read it."""
    return 0o755 if isinstance(source, Path) and source.lstat().st_mode & stat.S_IXUSR else 0o644


def write_folder(content: Iterator[Entry], folder: Path) -> None:
    """Writes a context for plain `docker build`."""
    made = {folder}
    for name, source in content:
        path = folder / name
        for parent in reversed(
            [parent for parent in path.parents[: name.count("/")] if parent not in made]
        ):
            parent.mkdir()
            parent.chmod(0o755)
            made.add(parent)
        if isinstance(source, str):
            path.write_text(source)
        else:
            shutil.copyfile(source, path, follow_symlinks=False)
        if not path.is_symlink():
            path.chmod(_mode(source))


def write_tar(content: Iterator[Entry], path: Path) -> None:
    """Writes a context for the engine's API."""
    made = {Path()}
    with tarfile.TarFile(path, "w", copybufsize=1 << 20) as archive:
        for name, source in content:
            for parent in reversed([parent for parent in Path(name).parents if parent not in made]):
                folder = tarfile.TarInfo(str(parent))
                folder.type = tarfile.DIRTYPE
                folder.mode = 0o755
                archive.addfile(folder)
                made.add(parent)
            member = tarfile.TarInfo(name)
            member.mode = _mode(source)
            if isinstance(source, Path) and source.is_symlink():
                member.type = tarfile.SYMTYPE
                member.linkname = os.readlink(source)
                archive.addfile(member)
                continue
            with (
                io.BytesIO(source.encode())
                if isinstance(source, str)
                else source.open("rb") as file
            ):
                member.size = file.seek(0, os.SEEK_END)
                file.seek(0)
                archive.addfile(member, file)
