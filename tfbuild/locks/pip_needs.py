"""From the arguments of a `pip install`, in a hook or in test-requires, to what a lock takes."""

import re
import shlex
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfbuild.client_settings.model import without_login
from tfbuild.errors import UsageError
from tfbuild.locks import direct
from tfbuild.network import logins
from tfbuild.project.metadata import Project, read_project
from tfbuild.project.needs import Need
from tfbuild.settings import pip_arguments
from tfbuild.settings.model import Settings
from tfbuild.settings.pip_arguments import Install
from tfbuild.settings.requirements_in import read_requirements_text
from tfbuild.toolchain import paths


def need_of(install: Install, project: Project | None, origin: str) -> Need:
    """With paths from the project's root, and without logins."""
    texts = [*install.requirements, *(_of_path(path, project, origin) for path in install.paths)]
    texts += [each for name in install.groups if project for each in project.group(name)]
    requirements = [_parsed(text, project, origin) for text in texts]
    constraints = (
        line if line.startswith("-") else str(_parsed(line, project, origin))
        for line in install.constraints
    )
    names = (canonicalize_name(requirement.name) for requirement in requirements if install.no_deps)
    variables = (_variable(entry, project) for entry in install.variables)
    return Need() + Need(
        requirements=tuple(map(str, requirements)),
        constraints=tuple(map(without_login, constraints)),
        no_deps=tuple(names),
        variables=tuple(variables),
        files=in_source(install.files, project),
    )


def in_source(files: list[str], project: Project | None) -> tuple[str, ...]:
    """Those of a root's paths that are files of the project's source, named from its root."""
    if project is None:
        return ()
    inside = (
        path for path in files if path.startswith((f"{paths.PROJECT}/", f"{paths.REPOSITORY}/"))
    )
    names = (_from_root(path, project) for path in inside)
    return tuple(name for name in names if (project.source.root / name).is_file())


def _from_root(path: str, project: Project) -> str:
    return direct.path_of(direct.normalized("", f"file:{quote(path)}", project.source))


def _parsed(text: str, project: Project | None, origin: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        message = f"{origin}: {without_login(text)[:200]!r} is not a requirement"
        raise UsageError(message, "write it as pip takes it, such as 'pytest>=8'") from None
    if requirement.url:
        source = project.source if project else None
        requirement.url = direct.normalized(requirement.name, requirement.url, source)
    return requirement


def _of_path(text: str, project: Project | None, origin: str) -> str:
    """pip needs no name for a path, and a lock does."""
    path, extras = re.fullmatch(r"(?s)(.*?)(\[[^\]/]*\])?", text).groups("")  # type: ignore[union-attr]
    if project is None:
        raise UsageError(f"{origin} names the path {path}", "name its project with --project")
    relative = _from_root(path, project)
    if relative == project.package:
        return f"{project.name}{extras}"
    name = ""
    if (project.source.root / relative).is_file():
        name = re.split(r"-\d", Path(relative).name)[0]
    elif (project.source.root / relative).is_dir():
        name = read_project(project.source, relative).name
    if not name:
        raise UsageError(
            f"{origin}: the project's source has no package with a plain name at {relative}",
            f"write it as 'NAME @ ./{relative}'; for one that a hook makes, give pip --no-index",
        )
    return f"{name}{extras} @ file:{quote(relative)}"


def _variable(entry: str, project: Project | None) -> str:
    name, _, value = entry.partition("=")
    if value.startswith(f"{paths.REPOSITORY}/") and project:
        value = _from_root(value, project)
    return f"{name}={logins.remember(value)}"


def test_requires(project: Project | None, settings: Settings) -> Need:
    """The setting, with its options followed and its files read."""
    if not any(entry.startswith(("-", ".", "/", "{")) for entry in settings.test_requires):
        return Need(requirements=settings.test_requires)
    root = project.source.root if project else Path.cwd()
    places = {"{project}": paths.PROJECT, "{package}": f"{paths.PROJECT}/{settings.package}"}

    def read(path: str) -> str:
        return read_requirements_text(root / path.removeprefix(f"{paths.PROJECT}/"))

    try:
        words = [
            re.sub(r"\{project\}|\{package\}", lambda match: places[match[0]], word)
            for entry in settings.test_requires
            for word in (shlex.split(entry) if entry.startswith("-") else [entry])
        ]
        install = pip_arguments.parse(words, paths.PROJECT, read)
    except ValueError as error:
        message = f"test-requires: {error}".replace(f"{paths.PROJECT}/", "")
        raise UsageError(message, "correct it; paths start from the project") from None
    return need_of(install, project, "test-requires")
