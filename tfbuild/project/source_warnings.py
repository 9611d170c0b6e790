"""Telling the user what the checkout has and builds will not see."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.project.checkout import Checkout
from tfbuild.util import events
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.util.trees import walk

_BUILD_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in"),
    *("CMakeLists.txt", "meson.build", "hatch.toml"),
)
# What tools leave anywhere, and what they leave only beside a project's own files.
_ARTIFACT = re.compile(
    r".*\.(pyc|o|swp|egg-info|gcda|gcno)|.*\.(cpython-[\w-]+|abi3)\.so|.*~|node_modules"
    r"|\.(DS_Store|\w+_cache|coverage.*|hypothesis|ipynb_checkpoints)"
)
_TOP_LEVEL_ARTIFACT = re.compile(r"\..*|_?(sk)?build|dist|htmlcov|wheelhouse")
_SHOWN = 8


@dataclass(frozen=True)
class Omitted:
    """What the checkout has and builds do not see, by names in the snapshot."""

    ignored: Sequence[str]  # a whole folder ends in a slash
    links: Sequence[str]  # that lead somewhere only on this machine
    submodules: Sequence[str]  # that are empty

    def __bool__(self) -> bool:
        return bool(self.ignored or self.links or self.submodules)


def is_artifact(name: str) -> bool:
    """Whether a file or folder of this name is what some tool leaves behind."""
    return bool(_ARTIFACT.fullmatch(posixpath.basename(name)))


def report_ignored(checkout: Checkout, copied: Set[str], skip: Callable[[str], bool]) -> list[str]:
    """Warns of what lies in a package or is named by a build file, and notes the rest."""
    left_out = list(_left_out(checkout, copied, skip))
    if not left_out:
        return []
    scripts = _text_of_build_files(checkout.top, copied)
    wanted = []
    others = []
    for name in left_out:
        shown = _from_project(name, checkout.subfolder)
        in_package = any(f"{each}/__init__.py" in copied for each in Path(name).parents[:-1])
        if in_package or _is_named(name, scripts):
            wanted.append(shown)
        elif not _TOP_LEVEL_ARTIFACT.fullmatch(Path(name).name) and not shown.startswith("../"):
            others.append(shown)
    if wanted:
        events.warn(
            f"git ignores {abbreviate(wanted, _SHOWN)}, so builds do not see that; "
            "name what the wheel needs in `include`"
        )
    if others:
        events.note(f"left out, as git ignores it: {abbreviate(others, _SHOWN)}")
    return left_out


def _left_out(checkout: Checkout, copied: Set[str], skip: Callable[[str], bool]) -> Iterator[str]:
    top = checkout.top
    # git also lists a folder that is not ignored itself if all of its files are.
    folders = {posixpath.dirname(name.rstrip("/")) + "/" for name in checkout.ignored}

    def is_litter(name: str) -> bool:
        stem, suffix = posixpath.splitext(name)
        is_cython_output = suffix in (".c", ".cpp", ".html") and f"{stem}.pyx" in copied
        return skip(f"{top}/{name}") or is_cython_output or is_artifact(name)

    def holds_more(folder: str) -> bool:
        try:
            names = walk(top / folder, lambda inner: is_litter(folder + inner))
            return any(folder + inner not in copied for inner in names)
        except OSError:
            return True

    for name in checkout.ignored:
        if name in copied or name in folders or is_litter(name.rstrip("/")):
            continue
        if not name.endswith("/") or (
            not (top / name / "pyvenv.cfg").exists() and holds_more(name)
        ):
            yield name


def _text_of_build_files(top: Path, copied: Set[str]) -> str:
    names = (name for name in copied if posixpath.basename(name) in _BUILD_FILES)
    paths = filter(Path.is_file, (top / name for name in sorted(names, key=len)))
    texts = (read_start(path, MAX_TEXT_BYTES) for path in islice(paths, 200))
    return b"\n".join(texts).decode(errors="replace")


def _is_named(name: str, scripts: str) -> bool:
    base = Path(name).name
    # Many a linter's settings name these, so they count only where a path goes on.
    if _TOP_LEVEL_ARTIFACT.fullmatch(base):
        return bool(re.search(rf"(?<![\w./-]){re.escape(base)}/[\w*]", scripts))
    suffix = Path(base).suffix
    return base in scripts or (suffix != "" and f"*{suffix}" in scripts)


def _from_project(name: str, subfolder: str) -> str:
    relative = posixpath.relpath("/" + name, "/" + subfolder)
    return relative + "/" if name.endswith("/") else relative


def report_links(checkout: Checkout, links: Mapping[str, str]) -> list[str]:
    """Warns of, and returns, the links that lead somewhere only on this machine."""
    lost = []
    for name, destination in links.items():
        joined = posixpath.normpath(posixpath.join(posixpath.dirname(name), destination))
        if joined.partition("/")[0] in ("", "..") and (checkout.top / name).exists():
            lost.append(name)
    if lost:
        shown = [f"{_from_project(name, checkout.subfolder)} -> {links[name]}" for name in lost]
        events.warn(
            "builds cannot follow links that are absolute or leave the source: "
            f"{abbreviate(shown, _SHOWN)}; put what they need in the project"
        )
    return lost


def report_lfs_pointers(checkout: Checkout, pointers: Sequence[str]) -> None:
    if pointers:
        shown = [_from_project(name, checkout.subfolder) for name in pointers]
        events.warn(
            f"builds see git-lfs pointers in place of {abbreviate(shown, _SHOWN)}; "
            "`git lfs pull` gets the files"
        )
