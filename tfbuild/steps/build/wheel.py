"""The steps that build a wheel: build, repair and verify, which share a workspace."""

from collections.abc import Iterator
from pathlib import Path

from tfbuild.archives import open_zip
from tfbuild.backend import variables
from tfbuild.locks.declared import declared_in
from tfbuild.steps.action import BuildRequirement
from tfbuild.steps.build.compile_failures import compile_failures
from tfbuild.steps.build.cpu_level import check_cpu_level
from tfbuild.steps.build.lost_modules import check_modules
from tfbuild.steps.build.older_tag import with_older_tag
from tfbuild.steps.build.packages import source_folders, source_tree, wheel_tree
from tfbuild.steps.build.verify import check_wheel
from tfbuild.steps.build.version import check_version
from tfbuild.steps.build.wrappers import check_wrappers
from tfbuild.steps.build_space import build_space
from tfbuild.steps.call_backend import call_backend
from tfbuild.steps.context import StepContext
from tfbuild.steps.records import BuildRecord
from tfbuild.steps.repair import suppliers, symbols
from tfbuild.steps.repair.repair import Repaired, repair
from tfbuild.steps.result import DEBUG_SYMBOLS, Answers, Incomplete, OlderHeaders
from tfbuild.steps.workspace import compilers
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.util import events
from tfbuild.util.background import importing
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.findings import Finding, require_clean, waived
from tfbuild.wheels.pythons import older_python
from tfbuild.wheels.wheel import Wheel, parse_name, read_metadata, read_wheel

_FOR_CHECKS = ("elftools.elf.elffile", "email_validator", "trove_classifiers")


def build_wheel(context: StepContext) -> None:
    """If the wheel fails its checks, the output still has it."""
    _prepare(context)
    with build_space(context) as space:
        with context.stage("build"), importing(*_FOR_CHECKS):
            made = call_backend(space, "build_wheel")
            raw = made.wheel()
        _require_oldest_headers(space, raw)
        context.result.answers = Answers(
            made.dynamic, declared_in(read_metadata(raw), space.target)
        )
        with context.stage("repair"):
            repaired = repair(space, raw)
        with context.stage("verify"):
            context.result.build = _verify(space, repaired, parse_name(raw.name).version)
        if space.target.settings.debug_symbols:
            space.writable(symbols.SAVED).rename(context.output / DEBUG_SYMBOLS)


def build_requirement(context: StepContext) -> None:
    """Compiled code is repaired, as the tests' root has none of the build's libraries."""
    step = context.action.step
    assert isinstance(step, BuildRequirement)
    with events.activity(context.subject, f"build {step.name}"), build_space(context) as space:
        wheel = call_backend(space, "build_wheel").wheel()
        with context.services.cache.scratch() as scratch:
            is_compiled = not wheel.name.endswith("-any.whl") and read_wheel(wheel, scratch).modules
        context.deliver(repair(space, wheel).path if is_compiled else wheel)


def _prepare(context: StepContext) -> None:
    executor = context.services.executor
    executor.prepare(context.toolchain.build_root)
    for part in context.toolchain.parts:
        if part.check:
            part.check(executor.folder_of)


def _require_oldest_headers(space: Workspace, wheel: Path) -> None:
    """A newer Python's macros can be wrong on an older one, even within the stable ABI."""
    is_abi3 = any(tag.abi == "abi3" for tag in parse_name(wheel.name).tags)
    has_them = bool(space.action.adjustments.headers)
    if not is_abi3 or has_them or "python-headers" not in compilers.trace(space):
        return
    if older := older_python(wheel, space.target.python):
        raise Incomplete(OlderHeaders(older.name))


def _verify(space: Workspace, repaired: Repaired, version: str) -> BuildRecord:
    """`version` is the backend's own, before any nightly's."""
    context = space.context
    settings = space.target.settings
    path = context.deliver(repaired.path)
    wheel, findings = check_wheel(
        context.system_symbols,
        context.services.cache,
        settings,
        path,
        sorted(repaired.left_outside),
        repaired.gpu_architectures,
        repaired.suppliers,
    )
    findings = repaired.findings + findings
    findings += waived(_check_against_build(space, wheel, repaired.trace, version), settings.waive)
    require_clean(findings)
    path = with_older_tag(space, wheel)
    reused, compiled = compilers.cache_use(space)
    return BuildRecord(
        wheel=path.name,
        sha256=sha256_of(path),
        size=path.stat().st_size,
        requirements=space.action.pins,
        findings=findings,
        bundled=repaired.bundled,
        cpu_levels=sorted(
            word for word in repaired.trace if word.startswith(("-march=", "-mcpu="))
        ),
        gpu_architectures=sorted(set().union(*wheel.gpu_code.values())),
        objects_reused=reused,
        objects_compiled=compiled,
        added_files=space.action.added_files,
        downloads=sorted(space.fetched()),
        warnings=list(dict.fromkeys(context.result.warnings)),
        headers=space.action.adjustments.headers,
        compiled_against=suppliers.compiled_against(repaired.suppliers[0]),
    )


def _check_against_build(
    space: Workspace, wheel: Wheel, trace: set[str], version: str
) -> Iterator[Finding]:
    project = space.context.project
    source = space.context.source
    yield from compile_failures(space, wheel.modules.keys())
    yield from check_cpu_level(space, trace, wheel.modules.keys())
    yield from check_wrappers(wheel, space.project)
    files = source_tree(source)
    given = " ".join(variables.exports(space.target.settings, space.action.variables, build=True))
    yield from check_version(project, source.repositories, files, version, given)
    with open_zip(wheel.path) as archive:
        shipped = wheel_tree(archive)
        folders = source_folders(files, shipped, source.folder_of(project.package))
        yield from check_modules(files, shipped, folders)
