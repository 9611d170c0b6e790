"""An action: one step with all of its inputs. It can be hashed, stored, and sent elsewhere."""

import json
from typing import ClassVar

import msgspec
from msgspec import Struct

from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.project.needs import RootKind
from tfbuild.toolchain.packages import Package
from tfbuild.util.digests import digest

# The roles of an action's trees. A part may add its own.
REQUIREMENTS = "requirements"  # a prefix with the pins installed, for the step's venv
TARGET_REQUIREMENTS = "target requirements"  # in a cross build: the same pins, for the target
SUPPLIERS = "supplying wheels"  # a prefix with the `supplied-by` wheels that the build lacks
WHEEL = "wheel"
SDIST = "sdist"
SYMBOLS = "symbols"  # for a debugger in a shell
FAILED_WORKSPACE = "failed workspace"


def download_role(name: str) -> str:
    return f"download {name}"


class Call(Struct, frozen=True):
    """One command of a step."""

    what: str
    argv: tuple[str, ...]
    cwd: str


class BeforeAll(Struct, frozen=True, tag=True):
    """Runs that hook, once for all Pythons."""

    root: ClassVar[RootKind] = "before_all"


class Build(Struct, frozen=True, tag=True):
    """Builds, repairs and verifies the project's wheel."""

    root: ClassVar[RootKind] = "build"


class BuildRequirement(Struct, frozen=True, tag=True):
    """Builds the wheel of a requirement that no index has one for."""

    root: ClassVar[RootKind] = "build"
    name: str


class Query(Struct, frozen=True, tag=True):
    """Asks the backend for its requirements and the package's, and builds nothing."""

    root: ClassVar[RootKind] = "build"


class MakeSdist(Struct, frozen=True, tag=True):
    """Builds the sdist, and packs it reproducibly. It gets the `added` files too."""

    root: ClassVar[RootKind] = "build"
    added: tuple[str, ...] = ()


class ProveSdist(Struct, frozen=True, tag=True):
    """Builds SDIST, whose wheel must have all the files of WHEEL but the `bundled` ones."""

    root: ClassVar[RootKind] = "build"
    bundled: tuple[str, ...]


class RunTests(Struct, frozen=True, tag=True):
    """Imports WHEEL, and runs the test command."""

    root: ClassVar[RootKind] = "test"


class TryImport(Struct, frozen=True, tag=True):
    """Only imports WHEEL, without the tests' hooks."""

    root: ClassVar[RootKind] = "test"


class QueryTestHooks(Struct, frozen=True, tag=True):
    """Runs the tests' hooks without a wheel, to learn what they install."""

    root: ClassVar[RootKind] = "test"


class Shell(Struct, frozen=True, tag=True):
    """Runs a command of the user's on their terminal. `failed` is the call of FAILED_WORKSPACE."""

    root: RootKind
    argv: tuple[str, ...]
    failed: Call | None = None


Step = (
    BeforeAll
    | Build
    | BuildRequirement
    | Query
    | MakeSdist
    | ProveSdist
    | RunTests
    | TryImport
    | QueryTestHooks
    | Shell
)


class SourceState(Struct, frozen=True):
    """All that a step can tell of its source."""

    files: str  # a digest of their names and contents
    subfolder: str  # the project's, within its repository
    git: str = ""  # a digest of the commit, the tags and the index
    edits: str = ""  # a digest of the order of the files' times
    is_sdist: bool = False


class Adjustments(Struct, frozen=True):
    """What earlier attempts at a step have shown that it needs."""

    dynamic: tuple[str, ...] = ()  # build requirements that the backend asked for
    emulates: bool = False  # in a cross build, the backend runs on the target's own Python
    headers: str = ""  # the compilers get the headers of this older Python
    libraries: tuple[str, ...] = ()  # by soname: those that tests get on demand


class Action(Struct, frozen=True, kw_only=True):
    """A step gets nothing else that can change its result, so the digest of this is its key."""

    step: Step
    tfbuild: str  # a digest of its code
    host: str  # the architecture that the step runs on
    target: Target  # with only the settings and needs that the step reads
    toolchain: dict[str, tuple[Package, ...]]  # the pins of its root, by package set
    source: SourceState | None  # None for a wheel that is tested without its project
    added_files: dict[str, str]  # locks that the source lacks, by their names in it
    pins: tuple[Pin, ...]
    trees: dict[str, str]  # by role: the digests of the files and folders that it reads
    before_all: "Action | None"  # whose result it starts from
    adjustments: Adjustments
    parts: dict[str, dict[str, dict[str, str]]]  # by part: tables of options for its set-up
    variables: dict[str, str]  # the host's that the settings let through
    downloads: str  # a digest of what its proxy serves
    source_date_epoch: int
    gpu: str  # a digest of the GPU that it may use; empty for none

    @property
    def key(self) -> str:
        return digest(self)

    @property
    def is_cross_build(self) -> bool:
        """Whether a native Python stands in for the target's."""
        return is_cross_build(self.target, self.host, self.adjustments)

    def to_json(self) -> str:
        # msgspec's own encoder takes no variable that is not UTF-8.
        return json.dumps(msgspec.to_builtins(self))

    @staticmethod
    def from_json(text: str) -> "Action":
        return msgspec.convert(json.loads(text), Action)


def is_cross_build(target: Target, host: str, adjustments: Adjustments) -> bool:
    emulates = target.settings.emulate_build or adjustments.emulates
    return target.platform.is_emulated(host) and not emulates
