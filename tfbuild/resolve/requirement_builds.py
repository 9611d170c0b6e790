"""Building a requirement's wheel from its sdist, repository or folder, in the sandbox and once."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.cache import Cache
from tfbuild.engines.caller import Caller
from tfbuild.errors import Error, UsageError
from tfbuild.locks import direct
from tfbuild.locks.pin import Pin
from tfbuild.locks.sources import Sources
from tfbuild.plan import Target, brings
from tfbuild.project.metadata import Project, read_project
from tfbuild.project.needs import Needs
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import open_source
from tfbuild.resolve.extension import resolve_extensions
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.python import source_pins
from tfbuild.resolve.python.resolver import PythonResolver
from tfbuild.resolve.python.source_pins import BuiltRequirement, RequirementFailed
from tfbuild.resolve.requirements import SourceRequirements
from tfbuild.resolve.resolver import Resolver
from tfbuild.settings.model import Settings
from tfbuild.settings.values import inner_path
from tfbuild.steps.action import BuildRequirement
from tfbuild.util import events

# The toolchain and the way of resolving. Hooks, flags and variables are for the project's own code.
_INHERITED = (
    *("glibc", "gcc", "emulate_build", "emulated_cpu", "allow_network"),
    *("resolver", "exclude_newer", "locked"),
)


@dataclass(frozen=True)
class RequirementBuilder:
    """For the requirements of `project`, in whose source their paths start."""

    resolver: Resolver
    project: Project | None

    def build(
        self, python: PythonResolver, target: Target, pin: Pin, sources: Sources
    ) -> BuiltRequirement:
        """A source that is a wheel already is returned as it is."""
        path = self._locate(target, pin, sources)
        if path.name.endswith(".whl"):
            return BuiltRequirement(path)
        cache = python.machine.cache
        project = self._project_at(path, pin, cache)
        _warn_of_own_sources(project, pin, sources)
        own_target = _target_for(project, target, pin, path)
        inputs = Inputs(SourceRequirements(python, project, own_target, None, pin, sources))
        log = cache.folder() / "log"
        log.touch()
        _, finished = self.resolver.complete(
            BuildRequirement(pin.name), inputs, Caller(target.id, log)
        )
        failure = finished.result.failure
        if failure and failure.kind == "command":
            message = f"cannot build {pin.requirement}, which has no wheel for {target.id}"
            raise RequirementFailed(
                f"{message}: {failure.message}\n{failure.log_excerpt}".strip(),
                failure.hint or "require a release that has a wheel, or pass one with --find-links",
            )
        finished.raise_failure()
        return BuiltRequirement(finished.file, finished.action.pins)

    def _locate(self, target: Target, pin: Pin, sources: Sources) -> Path:
        actions = self.resolver.actions
        if not pin.is_path:
            return source_pins.fetch_source(actions.machine, target, pin, sources)
        assert self.project is not None
        return _in_project(self.project, actions.snapshots.of(self.project, target), pin)

    def _project_at(self, path: Path, pin: Pin, cache: Cache) -> Project:
        subfolder = source_pins.fragment_value(pin.url, "subdirectory") or "."
        try:
            if self.project and pin.is_path and path.is_dir():
                return read_project(self.project.source, direct.path_of(pin.url))
            return read_project(open_source(path, cache), inner_path(subfolder))
        except (UsageError, ValueError) as error:
            hint = "correct the requirement, or pass a wheel of it with --find-links"
            raise Error(f"cannot build {pin.requirement}: {error}", hint) from None


def _in_project(project: Project, snapshot: Snapshot, pin: Pin) -> Path:
    """Only what is in the snapshot is covered by the caches' keys, and is in other checkouts."""
    relative = direct.path_of(pin.url)
    path = project.source.root / relative
    name = posixpath.normpath(snapshot.subfolder + relative)
    if name == "." or any(f"{each}/".startswith(f"{name}/") for each in snapshot.files):
        return path
    if not path.exists():
        cause = "does not exist"
        hint = "correct the requirement"
    elif name.startswith(".."):
        cause = "is outside the repository"
        hint = "move it in, require it from git, or pass its wheel with --find-links"
    else:
        cause = "git ignores"
        hint = "commit it, or name it in `include`"
    raise UsageError(f"{pin.name} is required from {relative}, which {cause}", hint)


def _target_for(project: Project, target: Target, pin: Pin, path: Path) -> Target:
    extensions = resolve_extensions()
    names = [*_INHERITED, *(name for part in extensions for name in part.inherited_settings)]
    tools = target.packages("tool")
    needed = (part.language for part in extensions if part.is_needed_by(project))
    settings = Settings(
        package=project.package,
        include=target.settings.include if pin.is_path and path.is_dir() else (),
        library=target.packages("library"),
        tool=tools,
        language=tuple(name for name in needed if not brings(tools, name)),
        **{name: getattr(target.settings, name) for name in names},
    )
    return replace(
        target,
        mark="none",
        settings=settings,
        plain_settings=settings,
        needs=Needs(),
        has_gcc_runtime=False,
    )


def _warn_of_own_sources(project: Project, pin: Pin, sources: Sources) -> None:
    """Those of a path that [tool.uv.sources] leads to are followed, and an sdist's do not count."""
    if project.source.is_sdist:
        return
    known = {*sources.bindings, *sources.urls, project.name}
    needed = {canonicalize_name(Requirement(each).name) for each in project.dependencies or ()}
    for name in sorted(
        {name for table in project.uv_tables for name in table.sources} & needed - known
    ):
        events.warn(
            f"not following {pin.name}'s own source of {name}; name it in this project's "
            "[tool.uv.sources]"
        )
