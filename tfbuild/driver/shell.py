"""Running any command in a target's build root or test root."""

import os
import shlex
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfbuild.driver import failed_steps
from tfbuild.driver.failed_steps import FailedStep
from tfbuild.driver.job import Job
from tfbuild.files import replacing
from tfbuild.locks.inputs import declared_by
from tfbuild.parts.cuda import resolving
from tfbuild.resolve.hook_needs import meeting_needs
from tfbuild.steps.before_all import before_all_space
from tfbuild.steps.build_space import build_space
from tfbuild.steps.repair.symbols import offer_to_gdb
from tfbuild.steps.test.run import WORKING_FOLDER, test_space
from tfbuild.steps.test.space import libraries_at_hand
from tfbuild.steps.workspace import diagnosis
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import events, process
from tfbuild.util.trees import walk
from tfbuild.wheels.wheel import read_wheel

OUTPUT = "/output"
_AGAIN = "/run/again"


def run_in_build_root(job: Job, argv: Sequence[str], output: Path | None) -> int:
    """What the command leaves in /output is copied to `output` if it succeeds."""
    job.log = job.machine.cache.folder() / "log"

    def attempt() -> int:
        resolving.follow(job)
        with build_space(job.run, job.requirements, job.log, by_hand=True) as space:
            made = space.writable(OUTPUT)
            status = _run(space, argv, space.places["project"])
            if output and status == 0:
                _copy_out(made, output)
            return status

    return _explaining(job, attempt)


def _explaining(job: Job, attempt: Callable[[], int]) -> int:
    try:
        return meeting_needs(job, attempt)
    except diagnosis.CommandFailed as failure:
        raise diagnosis.explained(failure, job.target) from None


def _run(space: Workspace, argv: Sequence[str], cwd: str) -> int:
    space.machine.executor.prepare(space.root)
    try:
        return space.status_of(argv, cwd, attached=True)
    except process.TimedOut:
        raise diagnosis.timed_out("the command", space.run.settings.timeout) from None
    finally:
        for problem in space.proxy.problems():
            events.warn(f"{problem.message}; {problem.hint}")


def _copy_out(made: Path, output: Path) -> None:
    """Files, and links to them. A link that led elsewhere would be written through next time."""
    for name in walk(made):
        source, destination = made / name, output / name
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
            events.warn(f"{OUTPUT}/{name} was not copied: it is no file, nor a link to one there")


def _leads_to_a_file(link: Path, folder: Path) -> bool:
    destination = Path(os.path.realpath(link))
    is_direct = Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(folder)
    return is_direct and destination.is_relative_to(folder) and destination.is_file()


def run_in_test_root(job: Job, argv: Sequence[str], wheel: Path) -> int:
    job.log = job.machine.cache.folder() / "log"

    def attempt() -> int:
        pins = job.requirements.for_tests(declared_by(wheel, job.target))
        content = read_wheel(wheel, job.machine.cache.folder())
        with test_space(job, content, pins, libraries_at_hand(job)) as space:
            offer_to_gdb(space, wheel)
            return _run(space, argv, WORKING_FOLDER)

    return _explaining(job, attempt)


def run_in_failed_step(job: Job, argv: Sequence[str], kept: Path) -> int:
    """In the folders that the step left, where `again` runs its last command once more."""
    job.log, step = job.machine.cache.folder() / "log", failed_steps.read(kept)

    def attempt() -> int:
        with _space_like(job, step, kept) as space:
            failed_steps.adopt(space, kept)
            programs = job.machine.cache.folder()
            command = f"cd {shlex.quote(step.call.cwd)} && exec {shlex.join(step.call.argv)}"
            write(programs / "again", f"#!/bin/bash\n{command}\n", 0o755)
            space.mount(_AGAIN, programs)
            space.export({"PATH": f"{_AGAIN}:{space.root.env['PATH']}"})
            events.note(f"this is what {step.call.what} left; `again` runs it again", job.target.id)
            return _run(space, argv, step.call.cwd)

    return _explaining(job, attempt)


@contextmanager
def _space_like(job: Job, step: FailedStep, kept: Path) -> Iterator[Workspace]:
    if step.kind == "before_all":
        with before_all_space(job.run, job.requirements, job.log, by_hand=True) as space:
            yield space
    elif step.kind == "build":
        with build_space(
            job.run, job.requirements, job.log, step.adjustments, by_hand=True
        ) as building:
            building.use(step.pins)
            yield building
    else:
        wheel = read_wheel(next(kept.glob("*.whl")), job.machine.cache.folder())
        with test_space(job, wheel, step.pins, libraries_at_hand(job)) as space:
            yield space
