"""What comes of an action: its outputs, a failure, or what it found missing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tfbuild.errors import CommandFailed, Error, StaleLock, UsageError
from tfbuild.locks.declared import Declared
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.project.needs import Need, RootKind
from tfbuild.steps.action import Action, Call
from tfbuild.steps.records import BuildRecord, Stage, TestRecord

# What a step may leave in its output folder, beside `Result.file`.
JUNIT = "junit.xml"
DEBUG_SYMBOLS = "symbols"
WORKSPACE = "workspace"  # after a command has failed in it
SHELL_OUTPUT = "output"


class HookNeeds(Struct, frozen=True, tag=True):
    """A hook asked pip, yum or their like for what its root lacks."""

    root: RootKind
    need: Need


class BuildRequirements(Struct, frozen=True, tag=True):
    """The backend asked for these, and the pins are not known to meet them."""

    requirements: tuple[str, ...]


class Suppliers(Struct, frozen=True, tag=True):
    """Repair needs the `supplied-by` wheels, and only the build could tell the dependencies."""

    declared: Declared


class Emulation(Struct, frozen=True, tag=True):
    """A cross build imported a module that it had made."""

    module: str


class OlderHeaders(Struct, frozen=True, tag=True):
    """An abi3 wheel claims an older Python than the one whose headers it was compiled with."""

    python: str


class Libraries(Struct, frozen=True, tag=True):
    """The loader looked for these in the test root, and they can be had."""

    sonames: tuple[str, ...]


class GccRuntime(Struct, frozen=True, tag=True):
    """A build for musl compiled C++, or asked for OpenMP or libatomic."""


Missing = (
    HookNeeds | BuildRequirements | Suppliers | Emulation | OlderHeaders | Libraries | GccRuntime
)


class Incomplete(Exception):
    """Ends a step that cannot go on with its action."""

    def __init__(self, missing: Missing) -> None:
        super().__init__(missing)
        self.missing = missing


class Failure(Struct, frozen=True):
    """An Error as a value."""

    kind: Literal["command", "stale lock", "usage", "other"]
    message: str
    hint: str
    log_excerpt: str = ""

    @staticmethod
    def of(error: Error) -> "Failure":
        if isinstance(error, CommandFailed):
            return Failure("command", error.message, error.hint, error.log_excerpt)
        if isinstance(error, StaleLock):
            return Failure("stale lock", error.message, error.hint)
        return Failure(
            "usage" if isinstance(error, UsageError) else "other", error.message, error.hint
        )

    def as_error(self) -> Error:
        if self.kind == "command":
            return CommandFailed(self.message, self.hint, self.log_excerpt)
        classes = {"stale lock": StaleLock, "usage": UsageError, "other": Error}
        return classes[self.kind](self.message, self.hint)


class Answers(Struct, frozen=True):
    """What only the backend can tell: its own requirements, and the package's."""

    dynamic: tuple[str, ...]
    declared: Declared


class Result(Struct, kw_only=True, omit_defaults=True):
    """A step fills this in as it goes, so one that failed has all that it got to."""

    missing: Missing | None = None
    failure: Failure | None = None
    failed_call: Call | None = None  # if the output has its WORKSPACE
    is_reusable: bool = True  # False if the same action may well end otherwise next time
    stages: list[Stage] = []
    warnings: list[str] = []  # what it left undone, which a reuse must repeat
    downloads: list[Fetched] = []
    file: str = ""  # the wheel or sdist in the output folder
    answers: Answers | None = None
    files_read: list[str] = []  # by the backend of a Query
    build: BuildRecord | None = None
    tests: TestRecord | None = None
    import_error: str = ""  # of a TryImport
    exit_status: int = 0  # of a Shell

    @property
    def is_success(self) -> bool:
        return self.missing is None and self.failure is None


@dataclass(frozen=True)
class Finished:
    """An action that has run, now or earlier, and where its output folder is on this machine."""

    action: Action
    result: Result
    folder: Path
    reused: bool = False

    @property
    def file(self) -> Path:
        return self.folder / self.result.file

    def raise_failure(self) -> None:
        if self.result.failure:
            raise self.result.failure.as_error()
