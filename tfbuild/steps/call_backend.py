"""Calling the project's PEP 517 backend in a build's workspace."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from tfbuild.backend import variables
from tfbuild.errors import CommandFailed, Error
from tfbuild.locks.markers import are_met
from tfbuild.settings.kinds import Table
from tfbuild.steps.result import BuildRequirements, Emulation, Incomplete
from tfbuild.steps.workspace import compilers, excerpt, pkg_config
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util.trees import remove

_INSIDE = Path(variables.__file__).with_name("inside")
_OUTPUT = "output"
_UNMET = "unmet.json"
_FAILED_IMPORT = re.compile(r"ImportError: |No module named |cannot open shared object file")


@dataclass(frozen=True)
class BackendOutput:
    """What one of the backend's hooks made, and the requirements that it asked for first."""

    folder: Path
    dynamic: tuple[str, ...]

    def wheel(self) -> Path:
        wheels = list(filter(Path.is_file, self.folder.glob("*.whl")))
        if len(wheels) != 1:
            raise Error(f"the backend made {len(wheels)} wheels, not one")
        return wheels[0]


def call_backend(
    space: Workspace, hook: str, *, sdist: Path | None = None, watch_reads: bool = False
) -> BackendOutput:
    """Runs before-build, and then a hook. Raises Incomplete if it needs more than it has.

    `hook` is build_wheel, build_sdist, prepare_metadata_for_build_wheel, or "" for none. An
    unpacked `sdist` takes the source's place once before-build has run. With `watch_reads`, the
    step's folder gets a list of `accesses`.
    """
    log_start = space.log_size()
    try:
        space.hook("before-build", space.target.settings.before_build)
        if sdist:
            remove(space.source)
            shutil.copytree(sdist, space.project / space.target.settings.package, symlinks=True)
        dynamic = _call_with_requirements(space, hook, watch_reads)
    except CommandFailed:
        _require_no_foreign_import(space, log_start)
        raise
    # A build that cannot import its own module may also go on, and leave out its stubs.
    _require_no_foreign_import(space, log_start)
    return BackendOutput(space.step / _OUTPUT, dynamic)


def _call_with_requirements(space: Workspace, hook: str, watch_reads: bool) -> tuple[str, ...]:
    """Returns the backend's dynamic requirements."""
    known = space.action.adjustments.dynamic
    asked = _call(space, hook, known, watch_reads)
    if asked is None:
        return known
    if not known and not are_met(asked, space.action.pins, space.target):
        raise Incomplete(BuildRequirements(asked))
    if known or (hook and _call(space, hook, asked, watch_reads) is not None):
        raise Error(
            "the backend asks for other requirements each time", "list them in build-requires"
        )
    return asked


def _call(
    space: Workspace, hook: str, met: tuple[str, ...], watch_reads: bool
) -> tuple[str, ...] | None:
    """None if the hook ran; otherwise the requirements that it needs first."""
    project = space.context.project
    config = tuple(
        (key, variables.fill(value, space.places, quote=False))
        for key, value in space.target.settings.config_settings
    )
    if space.services.offers and project.backend == "mesonpy":
        # No variable tells Ninja how many compiles to start.
        config = (("compile-args", f"-j{space.services.jobs}"), *config)
    request = {
        "backend": project.backend,
        "backend_path": project.backend_path,
        "hook": hook,
        "config_settings": Table().show(config),
        "met": met,
        "output": f"{paths.STEP}/{_OUTPUT}",
        "jobs": space.services.jobs,
        "watch": watch_reads,
    }
    remove(space.step / _OUTPUT)
    (space.step / _OUTPUT).mkdir()
    space.write("request.json", json.dumps(request))
    remove(space.step / _UNMET)
    for helper in ("parallel.py", "failed_extensions.py", "watch_reads.py"):
        space.provide(_INSIDE / helper)
    argv = (paths.INTERPRETER, "-u", space.provide(_INSIDE / "call_backend.py"))
    try:
        space.check_call("the build backend", argv, space.places["package"])
    except CommandFailed as failure:
        _explain(space, failure)
        raise
    return _requirements_in(space.read(_UNMET)) if (space.step / _UNMET).exists() else None


def _explain(space: Workspace, failure: CommandFailed) -> None:
    if older := space.action.adjustments.headers:
        failure.message += f", with the headers of Python {older}"
        failure.hint = (
            f"its abi3 tag claims {older}; raise the tag or requires-python to the oldest "
            "Python that it compiles for"
        )
    else:
        failure.hint = pkg_config.hint(space, failure.log_excerpt) or failure.hint


def _requirements_in(answer: str) -> tuple[str, ...]:
    try:
        asked = msgspec.json.decode(answer, type=tuple[str, ...])
        for line in asked:
            Requirement(line)
    except (msgspec.DecodeError, InvalidRequirement) as error:
        raise Error(
            f"the backend's get_requires hook gave no list of requirements: {error}",
            "correct setup_requires, or the hook",
        ) from None
    return asked


def _require_no_foreign_import(space: Workspace, log_start: int) -> None:
    """Raises Incomplete if an import failed, and the build had made a module of that name."""
    if not space.action.is_cross_build:
        return
    lines = excerpt.read_lines(space.log, log_start)
    errors = " ".join(line for line in lines if _FAILED_IMPORT.search(line))
    made = compilers.traced(compilers.trace(space), "made")
    stems = {Path(file).name.partition(".")[0] for file in made}
    # Some backends link libdemo.so, and rename it to the module demo.
    names = stems | {stem.removeprefix("lib").partition("-")[0] for stem in stems}
    if imported := sorted(names.intersection(re.findall(r"\w+", errors))):
        raise Incomplete(Emulation(imported[0]))
