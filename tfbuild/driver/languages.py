"""The defaults of `language`, `rust` and `bazel`, which follow from the project's files."""

import re
from pathlib import Path

from tfbuild.parts.fortran import resolving
from tfbuild.plan import brings
from tfbuild.project import build_systems
from tfbuild.project.metadata import Project
from tfbuild.settings.config import Config, assign
from tfbuild.settings.model import specs
from tfbuild.util.text import read_text

_ORIGIN = "the project's files"


def with_languages(project: Project, config: Config) -> Config:
    """The same settings, above those defaults."""
    if not config.origins("language"):
        shown = {"rust": _shows_rust, "fortran": _shows_fortran}
        if found := [name for name, shows in shown.items() if shows(project, config)]:
            config = Config((assign(specs()["language"], found, _ORIGIN),)) + config
    has_rust = any("rust" in each for each in config.values_of("language"))
    file = build_systems.rust_toolchain_file(project)
    if has_rust and file and not config.origins("rust"):
        version = assign(specs()["rust"], build_systems.rust_version_in(file), file.name)
        config = Config((version,)) + config
    return _with_bazel_version(project, config)


def _with_bazel_version(project: Project, config: Config) -> Config:
    """Only its major, as conda-forge lacks many releases."""
    files = (folder / ".bazelversion" for folder in build_systems.folders_upwards(project))
    if "bazel" not in _tools(config) or not (file := next(filter(Path.is_file, files), None)):
        return config
    if major := re.search(r"(?m)^\s*(\d+)\.", read_text(file)):
        return Config((assign(specs()["bazel"], major[1], file.name),)) + config
    return config


def _hooks(config: Config) -> list[str]:
    return [*config.values_of("before-all"), *config.values_of("before-build")]


def _tools(config: Config) -> list[str]:
    return [spec for listed in config.values_of("tool") for spec in listed]


def _shows_fortran(project: Project, config: Config) -> bool:
    if brings(_tools(config), "fortran"):
        return False
    return any(map(resolving.names_fortran, _hooks(config))) or resolving.needs_fortran(project)


def _shows_rust(project: Project, config: Config) -> bool:
    if config.values_of("rust"):
        return True
    hooks = _hooks(config)
    downloads_it = any(config.values_of("allow-network")) and "rustup" in " ".join(hooks)
    if brings(_tools(config), "rust") or downloads_it:
        return False
    return build_systems.needs_rust(project) or any(map(build_systems.runs_rust, hooks))
