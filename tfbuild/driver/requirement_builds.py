"""Building a requirement's wheel from its sdist, repository or folder, in the sandbox and once."""

import posixpath
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.driver.job import Job
from tfbuild.driver.run import Run
from tfbuild.errors import Error, UsageError
from tfbuild.locks import direct
from tfbuild.locks.pin import Pin, pins_key, with_build_requirements
from tfbuild.locks.sources import Sources
from tfbuild.parts.fortran.resolving import needs_fortran
from tfbuild.parts.rust.cargo_pins import CargoPins
from tfbuild.plan import Target, brings
from tfbuild.project.build_systems import needs_rust
from tfbuild.project.metadata import Project, read_project
from tfbuild.project.needs import Needs
from tfbuild.project.source import open_source
from tfbuild.resolve.python import source_pins
from tfbuild.resolve.python.resolver import PythonResolver
from tfbuild.resolve.python.source_pins import BuiltRequirement, RequirementFailed
from tfbuild.resolve.requirements import SourceRequirements
from tfbuild.settings.model import Settings
from tfbuild.settings.values import inner_path
from tfbuild.steps.build.compile_failures import build
from tfbuild.steps.build_space import BuildSpace, in_build_space
from tfbuild.steps.repair.repair import repair
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of
from tfbuild.util.own_code import own_code
from tfbuild.util.serialize import to_json
from tfbuild.wheels.wheel import read_wheel

# The toolchain and the way of resolving. Hooks, flags and variables are for the project's own code.
_INHERITED = (
    *("glibc", "gcc", "emulate_build", "emulated_cpu", "cuda_arch"),
    *("cuda_library", "allow_network", "resolver", "exclude_newer", "locked"),
)
_KIND, _DYNAMIC = "requirements", "dynamic.json"


def build_requirement(
    run: Run, resolver: PythonResolver, target: Target, pin: Pin, sources: Sources
) -> BuiltRequirement:
    """`run` is the project's. A source that is a wheel already is returned as it is."""
    if pin.is_path:
        path = _in_project(run, target, pin)
    else:
        path = source_pins.fetch_source(run.machine, target, pin, sources)
    if path.name.endswith(".whl"):
        return BuiltRequirement(path)
    project = _project_at(path, run, pin)
    own_run, own_target = run.for_requirement(project), _target_for(project, target, pin, path)
    requirements = SourceRequirements(resolver, project, own_target, None, pin, sources)
    _warn_of_own_sources(project, pin, sources)
    try:
        return _cached_or_new_wheel(
            Job(own_run, requirements), _key(run, own_run, own_target, path, pin), pin
        )
    except CommandFailed as failure:
        message = f"cannot build {pin.requirement}, which has no wheel for {target.id}"
        hint = failure.hint or "require a release that has a wheel, or pass one with --find-links"
        raise RequirementFailed(
            f"{message}: {failure.message}\n{failure.log_excerpt}".strip(), hint
        ) from None


def _in_project(run: Run, target: Target, pin: Pin) -> Path:
    """Only what is in the snapshot is covered by the caches' keys, and is in other checkouts."""
    relative, snapshot = direct.path_of(pin.url), run.snapshot(target)
    path, name = (
        run.project.source.root / relative,
        posixpath.normpath(snapshot.subfolder + relative),
    )
    if name == "." or any(f"{each}/".startswith(f"{name}/") for each in snapshot.files):
        return path
    if not path.exists():
        cause, hint = "does not exist", "correct the requirement"
    elif name.startswith(".."):
        cause = "is outside the repository"
        hint = "move it in, require it from git, or pass its wheel with --find-links"
    else:
        cause, hint = "git ignores", "commit it, or name it in `include`"
    raise UsageError(f"{pin.name} is required from {relative}, which {cause}", hint)


def _project_at(path: Path, run: Run, pin: Pin) -> Project:
    subfolder = source_pins.fragment_value(pin.url, "subdirectory") or "."
    try:
        if pin.is_path and path.is_dir():
            return read_project(run.project.source, direct.path_of(pin.url))
        return read_project(open_source(path, run.machine.cache), inner_path(subfolder))
    except (UsageError, ValueError) as error:
        hint = "correct the requirement, or pass a wheel of it with --find-links"
        raise Error(f"cannot build {pin.requirement}: {error}", hint) from None


def _target_for(project: Project, target: Target, pin: Pin, path: Path) -> Target:
    inherited = {name: getattr(target.settings, name) for name in _INHERITED}
    include = target.settings.include if pin.is_path and path.is_dir() else ()
    inherited |= {role: target.packages(role) for role in ("library", "tool")}
    shown = {"rust": needs_rust(project), "fortran": needs_fortran(project)}
    languages = tuple(name for name in shown if shown[name] and not brings(inherited["tool"], name))
    inherited |= {"language": languages, "rust": target.settings.rust if shown["rust"] else ""}
    settings = Settings(package=project.package, include=include, **inherited)
    return replace(target, mark="none", settings=settings, plain_settings=settings, needs=Needs())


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


def _key(run: Run, own_run: Run, target: Target, path: Path, pin: Pin) -> str:
    """All that can change the wheel, but for the build requirements."""
    if pin.is_path and path.is_dir():
        snapshot = own_run.snapshot(target)
        source = digest(
            own_run.project_id(target), snapshot.digest, snapshot.git_state, snapshot.edits
        )
    else:
        source = sha256_of(path) if pin.is_path else pin.line
    root = run.machine.toolchain(target).build_root
    settings = target.settings.show("build")
    outside = (run.source_date_epoch, run.downloads.key)
    return digest(own_code(), source, root.key, target.id, settings, outside)


def _cached_or_new_wheel(job: Job, key: str, pin: Pin) -> BuiltRequirement:
    """Only a build can tell its dynamic requirements, so they have an entry of their own."""
    cache = job.run.result_cache(job.target)
    asked = cache.find(_KIND, key)
    dynamic = msgspec.json.decode((asked / _DYNAMIC).read_bytes(), type=list[str]) if asked else []
    pins = job.requirements.for_build(dynamic)
    folder = cache.find(_KIND, _wheel_key(job, key, pins)) if asked else None
    if folder is not None:
        return BuiltRequirement(next(folder.glob("*.whl")), pins)

    def build_and_keep(space: BuildSpace) -> BuiltRequirement:
        wheel = _make_wheel(job, space)
        kept = cache.get(_KIND, _wheel_key(job, key, space.pins), lambda to: shutil.move(wheel, to))
        if asked and tuple(dynamic) != space.dynamic:
            cache.forget(_KIND, key)
        cache.get(_KIND, key, lambda to: (to / _DYNAMIC).write_bytes(to_json(space.dynamic)))
        return BuiltRequirement(next(kept.glob("*.whl")), space.pins)

    job.start_log()
    with events.activity(job.target.id, f"build {pin.name}"):
        return in_build_space(job.run, job.requirements, job.log, build_and_keep)


def _wheel_key(job: Job, key: str, pins: tuple[Pin, ...]) -> str:
    """A path among the build requirements has no hash, so its wheel stands for it."""
    requirements = job.requirements
    paths = (pin for pin in with_build_requirements(pins) if pin.is_path)
    built = (
        requirements.resolver.build(job.target, requirements.sources("build"), pin) for pin in paths
    )
    crates = CargoPins(requirements, job.run.snapshot(job.target)).pinned()
    return digest(key, pins_key(pins), [sha256_of(each.wheel) for each in built], crates)


def _make_wheel(job: Job, space: BuildSpace) -> Path:
    """Compiled code is repaired, as the tests' root has none of the build's libraries."""
    raw = build(space)
    with job.machine.cache.scratch() as scratch:
        is_compiled = not raw.name.endswith("-any.whl") and read_wheel(raw, scratch).modules
    return repair(job, space, raw).path if is_compiled else raw
