"""Variables of this machine that a build would heed under pip, and that it does not get here."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.project.metadata import Project
from tfbuild.resolve.extension import resolve_extensions
from tfbuild.settings.model import Settings
from tfbuild.toolchain.toolchain import Toolchain
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.wheels.findings import Finding, error, require_clean, waived, warning

CHECK = "host-variable"
_SETS_VERSION = re.compile(
    r"(SETUPTOOLS_SCM|VCS_VERSIONING)_PRETEND_VERSION(_FOR_\w+)?|PDM_BUILD_SCM_VERSION|PBR_VERSION"
    r"|(POETRY|UV)_DYNAMIC_VERSIONING_(BYPASS|OVERRIDE)"
)
# How the name of the tool that reads each of those begins.
_VERSION_TOOLS = re.compile(r"setuptools.scm|hatch.vcs|vcs.versioning|pdm|pbr|dynamic.versioning")
_READ_BY_TOOLS = (
    r"(C|CXX|CPP|LD)FLAGS|CMAKE_(ARGS|BUILD_TYPE)|SKBUILD_\w+|MESON_ARGS|HATCH_BUILD_\w+"
    r"|DIST_EXTRA_CONFIG"
)
# They describe this machine or its CI, and not the wheel.
_OF_THE_MACHINE = (
    r"CI|PWD|OLDPWD|SHLVL|TERM|TE?MP(DIR)?|HOSTNAME|LOGNAME|DISPLAY|EDITOR|VIRTUAL_ENV|MAKEFLAGS"
    r"|HOME|USER|SHELL|LANG|TZ|(LD_LIBRARY_)?PATH|SOURCE_DATE_EPOCH|_"
    r"|\w*(_JOBS|_PARALLEL_LEVEL|_PROXY|_proxy|_CA_BUNDLE)|PYTHON(PATH|HOME|UNBUFFERED|DONT\w+)"
    r"|(GITHUB|RUNNER|CI|CIBW|TFBUILD|PIP|UV|CONDA|XDG|LC|SSL|PYTEST|PYENV)_\w+"
)
_COMPILERS = ("CC", "CXX", "FC")
_BUILD_FILES = ("*.py", "pyproject.toml", "CMakeLists.txt", "cmake/*", "meson.build", "build.rs")
_NOT_FOR_BUILDS = ("conftest.py", "noxfile.py", "tasks.py")
_READS_VARIABLES = re.compile(r"environ|getenv|ENV\{|env::var|\benv\b")


def require_host_variables_passed(
    project: Project, toolchain: Toolchain, environ: Mapping[str, str]
) -> list[Finding]:
    """Raises Error for one that sets the version, and returns the other findings."""
    settings = toolchain.target.settings
    found = check_host_variables(project, settings, environ, toolchain.build_root.env)
    findings = waived(found, settings.waive)
    require_clean(findings)
    return findings


def check_host_variables(
    project: Project, settings: Settings, environ: Mapping[str, str], of_root: Mapping[str, str]
) -> Iterator[Finding]:
    """`of_root` are the variables that every build has."""
    parts = resolve_extensions()
    of_the_machine = "|".join([_OF_THE_MACHINE, *(part.machine_variables for part in parts)])
    read_by_tools = "|".join([_READ_BY_TOOLS, *(part.build_variables for part in parts)])
    decided = {*dict(settings.environment), *settings.environment_pass}
    decided |= {entry.lstrip("=").partition("=")[0] for entry in settings.action_env}
    names = (name for name, value in environ.items() if value not in ("", of_root.get(name)))
    dropped = {name for name in set(names) - decided if not re.fullmatch(of_the_machine, name)}
    versions = sorted(name for name in dropped if _gives_version(name, project))
    if versions:
        yield error(CHECK, _message(versions), _hint(versions[0]))
    named = _named_by(project, settings)
    named |= {*_COMPILERS, *(name for name in dropped if re.fullmatch(read_by_tools, name))}
    # A script may put a name together, which then begins with the project's.
    own = project.name.upper().replace("-", "_") + "_"
    others = (name for name in dropped if name in named or (project.name and name.startswith(own)))
    if heeded := sorted(set(others) - set(versions)):
        yield warning(CHECK, _message(heeded), _hint(heeded[0]))


def _message(names: list[str]) -> str:
    return f"this machine sets {abbreviate(names, 20)}, which the build would heed and does not get"


def _hint(name: str) -> str:
    if name in _COMPILERS:
        return f"builds have only tfbuild's compilers; choose one with --compiler, or unset {name}"
    return f"pass it on with --environment-pass {name}, or unset it"


def _gives_version(name: str, project: Project) -> bool:
    if not _SETS_VERSION.fullmatch(name):
        return False
    _, is_for_one, owner = name.partition("_FOR_")
    if is_for_one and owner != project.name.upper().replace("-", "_"):
        return False
    setup = _text(project.folder / "setup.py")
    return bool(_VERSION_TOOLS.search(" ".join([*project.build_requires, setup])))


def _named_by(project: Project, settings: Settings) -> set[str]:
    """The words that its build files and hooks may be using as the names of variables."""
    paths = [path for glob in _BUILD_FILES for path in project.folder.glob(glob)]
    paths += [
        path for folder in project.backend_path for path in (project.folder / folder).glob("*.py")
    ]
    texts = (_text(path) for path in paths if path.name not in _NOT_FOR_BUILDS)
    scripts = "\n".join(filter(_READS_VARIABLES.search, texts))
    values = (value for _, value in settings.environment)
    shell = "\n".join([settings.before_all, settings.before_build, *values])
    quoted = re.findall(r"""(?:["']|ENV\{)([A-Za-z_]\w*)(?=["'}])""", scripts)
    return {*quoted, *re.findall(r"\$\{?(\w+)", shell)}


def _text(path: Path) -> str:
    return read_start(path, MAX_TEXT_BYTES).decode(errors="replace") if path.is_file() else ""
