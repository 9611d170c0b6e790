"""Corrections to the files that a backend puts in an sdist."""

import posixpath
import re
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.project.build_systems import MANIFESTS
from tfbuild.util import events
from tfbuild.util.templating import MARK
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.util.trees import walk
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, headers

_MARKED = re.compile(f"(?m)^(#|//) ({re.escape(MARK)}|Written by `tfbuild lock)".encode())
_MARK_BYTES = 200
_BUILD_FILES = (*MANIFESTS, "MANIFEST.in", "MODULE.bazel", "WORKSPACE", ".bazelrc")


def add_license_files(tree: Path, project: Path, package: str) -> None:
    """PyPI refuses an sdist that lacks a License-File of its PKG-INFO, as maturin's can."""
    metadata = headers(read_start(tree / "PKG-INFO", MAX_METADATA_BYTES))
    if re.fullmatch(r"1\.\d|2\.[0-3]", str(metadata.get("Metadata-Version"))):
        return  # the field had no fixed meaning yet
    for name in map(str, metadata.get_all("License-File", [])):
        if (tree / name).is_file():
            continue
        if not add_file(tree, project, package, name):
            raise Error(
                f"the sdist lacks {name}, which its PKG-INFO gives as a License-File",
                "add that file to the project, or correct license-files",
            )
        events.note(f"added the licence file {name}, which the backend left out of the sdist")


def add_file(tree: Path, project: Path, package: str, name: str) -> bool:
    """Copies a file of the package. False if there is none, or a link leads out of the project."""
    source = (project / package / name).resolve()
    copy = (tree / name).resolve()
    is_inside = source.is_relative_to(project) and copy.is_relative_to(tree.resolve())
    if not (is_inside and source.is_file()):
        return False
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(source.read_bytes())
    return True


def remove_generated_files(tree: Path) -> None:
    """Some backends take all that git tracks. A folder that the build's files name stays."""
    paths = filter(Path.is_file, (tree / name for name in _BUILD_FILES))
    named = "\n".join(read_start(path, MAX_TEXT_BYTES).decode(errors="replace") for path in paths)
    for name in list(walk(tree)):
        path = tree / name
        if posixpath.basename(name) == "Cargo.lock" or path.is_symlink() or not path.is_file():
            continue
        folder = re.escape(name.partition("/")[0])
        is_named = re.search(rf"(?m)(?<![\w-]){folder}(/|:|$)", named)
        if not is_named and _MARKED.search(read_start(path, _MARK_BYTES)):
            path.unlink()
