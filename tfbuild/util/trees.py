"""Walking and removing folders, however deep they are."""

import itertools
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def walk(
    folder: Path, skip: Callable[[str], bool] = lambda _: False, *, empty_folders: bool = False
) -> Iterator[str]:
    """The relative names of all files and links under `folder`, in a fixed order."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{folder}/{prefix}") as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        if empty_folders and prefix and not entries:
            yield prefix.removesuffix("/")
        for entry in entries:
            name = prefix + entry.name
            if skip(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(name + "/")
            else:
                yield name


@contextmanager
def opened_folder(top: Path, inner: str, *, create: bool = False) -> Iterator[int]:
    """A descriptor of `top/inner`. It follows no link, as a running build could make one there."""
    with ExitStack() as stack:
        folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, folder)
        for name in Path(inner).parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, folder)
        yield folder


def make_plain(folder: Path) -> None:
    """Removes pipes and devices, and lets the owner read the rest, so that it can be copied."""
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            path.chmod(mode | stat.S_IRWXU)
            make_plain(path)
        elif stat.S_ISREG(mode):
            path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        elif not stat.S_ISLNK(mode):
            path.unlink()


def remove(path: Path) -> None:
    """Removes a file or a tree, however deep it is and whatever modes a build left on it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        with suppress(OSError):
            _remove_by_flattening(path)


def _remove_by_flattening(top: Path) -> None:
    """Moves each folder up into `top` before emptying it, so that no path grows long."""
    token = os.urandom(6).hex()
    names = (top / f"{token}-{number}" for number in itertools.count())
    top.chmod(stat.S_IRWXU)
    pending = [top]
    while pending:
        folder = pending.pop()
        for child in list(folder.iterdir()):
            if child.is_symlink() or not child.is_dir():
                child.unlink()
            else:
                child.chmod(stat.S_IRWXU)
                pending.append(child.rename(next(names)))
        if folder != top:
            folder.rmdir()
    top.rmdir()
