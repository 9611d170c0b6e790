"""Whether a project's files show that it needs Rust, and which version they ask for."""

import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.errors import UsageError
from tfbuild.project.build_systems import build_scripts, folders_upwards, without_comments
from tfbuild.project.metadata import Project
from tfbuild.settings import values
from tfbuild.util.text import read_text, read_toml_1_1, table_at

_RUST_BUILDERS = {"maturin", "setuptools-rust", "milksnake"}
_MANIFESTS = ("Cargo.toml", "*/Cargo.toml", "*/*/Cargo.toml", "*/*/*/Cargo.toml")
# Many C projects have a Cargo.toml for their Rust users, and some read their version from it.
_RUNS_RUST = re.compile(
    r"(?i)(?<![./\w-])(cargo|rustc|rustup)\b(?!\.(toml|lock))|\.rustup\.|corrosion|setuptools_rust"
)


def runs_rust(script: str) -> bool:
    """Whether a script or a hook calls one of Rust's programs."""
    return bool(_RUNS_RUST.search(without_comments(script)))


def needs_rust(project: Project) -> bool:
    """It requires a builder for Rust, or it has a Cargo.toml and a build script that uses it."""
    required = {
        canonicalize_name(Requirement(requirement).name) for requirement in project.build_requires
    }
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


def rust_toolchain_file(project: Project) -> Path | None:
    """The one that rustup would heed in the package's folder."""
    names = ("rust-toolchain", "rust-toolchain.toml")
    paths = (folder / name for folder in folders_upwards(project) for name in names)
    return next(filter(Path.is_file, paths), None)


def rust_version_in(path: Path) -> str:
    """Empty for `stable`. Refuses any other channel that is no release."""
    channel = read_text(path).strip()
    if "=" in channel or "[" in channel:
        channel = str(table_at(read_toml_1_1(path), "toolchain").get("channel", ""))
    try:
        return values.rust(re.sub(r"-(x86_64|aarch64)-.*", "", channel))
    except ValueError:
        raise UsageError(
            f"{path} asks for Rust {channel}, and only releases can be had",
            "if the project builds with one, pass --rust stable, or --rust VERSION",
        ) from None
