"""The steps that test a wheel, installed in the bare root."""

import re

from tfbuild.errors import CommandFailed, Error
from tfbuild.steps.action import WHEEL
from tfbuild.steps.context import StepContext
from tfbuild.steps.extension import step_extensions
from tfbuild.steps.records import TestRecord
from tfbuild.steps.repair import suppliers
from tfbuild.steps.result import Incomplete, Libraries
from tfbuild.steps.test.command import run_with_retries
from tfbuild.steps.test.imports import findings_of, import_each, import_test, names_to_import
from tfbuild.steps.test.space import WORKING_FOLDER, test_space
from tfbuild.steps.test.undeclared import CHECK
from tfbuild.steps.workspace import excerpt
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.util import events
from tfbuild.wheels import sbom
from tfbuild.wheels.check_binaries import check_intact
from tfbuild.wheels.check_package import check_unaltered
from tfbuild.wheels.findings import require_clean, waived
from tfbuild.wheels.wheel import Wheel, read_wheel

_NOT_FOUND = re.compile(r"([\w.+-]+): cannot open shared object file")
_CAUSE = re.compile(r"[\w.]*(Error|Exception)\b|import \S+: killed")


def run_tests(context: StepContext) -> None:
    """Imports the wheel's modules, and runs the test command."""
    with context.stage("test"), context.services.cache.scratch() as scratch:
        wheel = read_wheel(context.trees[WHEEL], scratch)
        record = _new_record(context, wheel)
        context.result.tests = record
        try:
            _test(context, wheel, record)
        except Error:
            _require_no_missed_library(context)
            raise
    record.status = "passed"
    if record.attempts > 1:
        record.status = "flaky"
        context.result.is_reusable = False


def try_import(context: StepContext) -> None:
    """That the wheel cannot be imported is this step's answer, and not its failure."""
    listed = " ".join(pin.requirement for pin in context.action.pins)
    with (
        events.activity(context.subject, "import with the oldest"),
        context.services.cache.scratch() as scratch,
    ):
        wheel = read_wheel(context.trees[WHEEL], scratch)
        with test_space(context, wheel) as space, context.services.cores.hold_one():
            space.write_log(f"--- Python {space.target.python.name} {listed}")
            context.result.import_error = _import_error(space, wheel)
    if context.result.import_error:
        _require_no_missed_library(context)
        context.result.is_reusable = False


def _new_record(context: StepContext, wheel: Wheel) -> TestRecord:
    """It says `failed` until the tests have passed."""
    action = context.action
    toolchain = context.toolchain
    built_against = sbom.built_against(wheel.metadata_files.get(sbom.FILE_NAME))
    findings = suppliers.check_tested(built_against, action.pins)
    return TestRecord(
        status="failed",
        execution="emulated" if toolchain.is_emulated else "native",
        gpu="not run" if toolchain.gpu_architectures or wheel.gpu_code else "none",
        requirements=action.pins,
        findings=waived(findings, action.target.settings.waive),
    )


def _test(context: StepContext, wheel: Wheel, record: TestRecord) -> None:
    settings = context.action.target.settings
    # No import would notice a module that cannot be recognised, or a byte that has changed.
    damage = (*check_intact(wheel), *check_unaltered(wheel))
    require_clean(waived(damage, settings.waive))
    with test_space(context, wheel) as space, context.services.cores.hold_one():
        space.hook("before-test", settings.before_test)
        import_test(space, wheel, record, WORKING_FOLDER)
        if settings.test_command:
            for extension in step_extensions():
                extension.prepare_tests(space, record)
            run_with_retries(space, record)


def _import_error(space: Workspace, wheel: Wheel) -> str:
    """Empty if the wheel imports."""
    names = names_to_import(wheel, space.target.settings)
    log_start = space.log_size()
    try:
        notes = import_each(space, wheel, names, WORKING_FOLDER)
    except CommandFailed as failure:
        lines = excerpt.read_lines(space.log, log_start)
        return next(filter(_CAUSE.match, lines), failure.message)
    for finding in findings_of(space, wheel, names, notes):
        if finding.check == CHECK and finding.severity == "error":
            return finding.message
    return ""


def _require_no_missed_library(context: StepContext) -> None:
    """Raises Incomplete if the loader looked for one that can be had, as tkinter's does."""
    text = "\n".join(excerpt.read_lines(context.log, context.log_start))
    available = context.toolchain.on_demand | context.toolchain.driver_stubs
    missed = available.keys() & _NOT_FOUND.findall(text)
    if new := missed.difference(context.action.adjustments.libraries):
        raise Incomplete(Libraries(tuple(sorted(new))))
