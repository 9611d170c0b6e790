"""Whether a project's files show that it needs Rust, and which version they ask for."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.errors import UsageError
from tfbuild.files import read_start
from tfbuild.project.metadata import Project
from tfbuild.settings import values
from tfbuild.util.text import MAX_TEXT_BYTES, read_cargo_toml, read_text, table_at

_RUST_BUILDERS = {"maturin", "setuptools-rust", "milksnake"}
_BUILD_SCRIPTS = ("setup.py", "*build*.py", "*build*.sh", "CMakeLists.txt", "meson.build")
_MANIFESTS = ("Cargo.toml", "*/Cargo.toml", "*/*/Cargo.toml", "*/*/*/Cargo.toml")
# Many C projects have a Cargo.toml for their Rust users, and some read their version from it.
_RUNS_RUST = re.compile(
    r"(?i)(?<![./\w-])(cargo|rustc|rustup)\b(?!\.(toml|lock))|\.rustup\.|corrosion|setuptools_rust"
)
_COMMENT = re.compile(r"(?m)(^|\s)#.*")


def runs_rust(script: str) -> bool:
    """Whether a script or a hook calls one of Rust's programs."""
    return bool(_RUNS_RUST.search(without_comments(script)))


def without_comments(script: str) -> str:
    return _COMMENT.sub("", script)


def needs_rust(project: Project) -> bool:
    """It requires a builder for Rust, or it has a Cargo.toml and a build script that uses it."""
    required = {canonicalize_name(Requirement(each).name) for each in project.build_requires}
    if required & _RUST_BUILDERS:
        return True
    manifests = (path for pattern in _MANIFESTS for path in project.folder.glob(pattern))
    folders = {
        project.folder / parent
        for path in manifests
        if not str(path.relative_to(project.folder)).startswith(".")
        for parent in path.relative_to(project.folder).parents
    }
    return bool(folders) and any(map(runs_rust, build_scripts(project, folders)))


def build_scripts(project: Project, folders: set[Path]) -> Iterator[str]:
    """The text of those in these folders, and of the project's own backend."""
    paths = [path for folder in folders for name in _BUILD_SCRIPTS for path in folder.glob(name)]
    module = project.backend.partition(":")[0].replace(".", "/")
    paths += [project.folder / folder / f"{module}.py" for folder in project.backend_path]
    for path in filter(Path.is_file, sorted(paths)):
        yield read_start(path, MAX_TEXT_BYTES).decode(errors="replace")


def folders_upwards(project: Project) -> list[Path]:
    """From the package's folder to the top of its repository."""
    folders = (project.folder, *project.folder.parents)
    return [folder for folder in folders if folder.is_relative_to(project.source.top)]


def rust_toolchain_file(project: Project) -> Path | None:
    """The one that rustup would heed in the package's folder."""
    names = ("rust-toolchain", "rust-toolchain.toml")
    paths = (folder / name for folder in folders_upwards(project) for name in names)
    return next(filter(Path.is_file, paths), None)


def rust_version_in(path: Path) -> str:
    """Empty for `stable`. Refuses any other channel that is no release."""
    channel = read_text(path).strip()
    if "=" in channel or "[" in channel:
        channel = str(table_at(read_cargo_toml(path), "toolchain").get("channel", ""))
    try:
        return values.rust(re.sub(r"-(x86_64|aarch64)-.*", "", channel))
    except ValueError:
        raise UsageError(
            f"{path} asks for Rust {channel}, and only releases can be had",
            "if the project builds with one, pass --rust stable, or --rust VERSION",
        ) from None
