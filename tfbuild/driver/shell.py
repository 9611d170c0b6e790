"""`tfbuild run`: any command in a target's build root or test root."""

import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from tfbuild.driver import failed_steps
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER
from tfbuild.files import replacing
from tfbuild.steps.action import FAILED_WORKSPACE, SYMBOLS, WHEEL, Adjustments, Shell
from tfbuild.steps.result import DEBUG_SYMBOLS, SHELL_OUTPUT, WORKSPACE
from tfbuild.toolchain import paths
from tfbuild.util import events
from tfbuild.util.trees import walk


def run_in_build_root(job: Job, argv: Sequence[str], output: Path | None) -> int:
    """What the command leaves in /output is copied to `output` if it succeeds."""
    finished = job.complete_or_explain(Shell("build", tuple(argv)))
    if output and finished.result.exit_status == 0:
        _copy_out(finished.folder / SHELL_OUTPUT, output)
    return finished.result.exit_status


def run_in_test_root(job: Job, argv: Sequence[str], wheel: Path) -> int:
    files = {WHEEL: wheel}
    symbols = wheel.resolve().parent / FOLDER / DEBUG_SYMBOLS
    if symbols.is_dir():
        files[SYMBOLS] = symbols
    job.inputs = replace(job.inputs, adjustments=Adjustments(libraries=_libraries_at_hand(job)))
    return job.complete_or_explain(Shell("test", tuple(argv)), files).result.exit_status


def run_in_failed_step(job: Job, argv: Sequence[str], kept: Path) -> int:
    """In the folders that the step left, where `again` runs its last command once more."""
    step = failed_steps.read(kept)
    files = {FAILED_WORKSPACE: kept / WORKSPACE}
    adjustments = step.adjustments
    if step.root == "test":
        files[WHEEL] = next(kept.glob("*.whl"))
        libraries = (*adjustments.libraries, *_libraries_at_hand(job))
        adjustments = msgspec.structs.replace(adjustments, libraries=libraries)
    job.inputs = replace(job.inputs, adjustments=adjustments, pins=step.pins)
    shell = Shell(step.root, tuple(argv), step.call)
    return job.complete_or_explain(shell, files).result.exit_status


def _libraries_at_hand(job: Job) -> tuple[str, ...]:
    """The on-demand libraries that need no download, as a test has used them."""
    cache = job.run.machine.cache
    on_demand = job.toolchain.on_demand.items()
    return tuple(name for name, layer in on_demand if cache.has("layers", layer.key))


def _copy_out(made: Path, output: Path) -> None:
    """Files, and links to them. A link that led elsewhere would be written through next time."""
    for name in walk(made):
        source = made / name
        destination = output / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.is_symlink():
            destination.unlink()
        if source.is_symlink() and _leads_to_a_file(source, made):
            destination.unlink(missing_ok=True)
            destination.symlink_to(source.readlink())
        elif source.is_file() and not source.is_symlink():
            with replacing(destination) as temporary:
                shutil.copyfile(source, temporary)
                temporary.chmod(0o755 if source.stat().st_mode & stat.S_IXUSR else 0o644)
        else:
            events.warn(
                f"{paths.OUTPUT}/{name} was not copied: it is no file, nor a link to one there"
            )


def _leads_to_a_file(link: Path, folder: Path) -> bool:
    destination = Path(os.path.realpath(link))
    is_direct = Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(folder)
    return is_direct and destination.is_relative_to(folder) and destination.is_file()
