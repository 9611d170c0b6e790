"""What the client and the workers tell one another."""

from dataclasses import dataclass
from typing import NamedTuple

from tfbuild.cluster.listings import Entry, Listing
from tfbuild.locks.downloads_lock import DownloadPins
from tfbuild.network import Network
from tfbuild.project.frozen import FrozenSource
from tfbuild.util.events import Event

# In the folder that a step returns.
LOG = "log"
OUTPUT = "output"
RESULT = "result.json"


@dataclass(frozen=True)
class RunFacts:
    """One run of the client. It holds no credential."""

    id: str
    executor: str
    network: Network


@dataclass(frozen=True)
class Worker:
    """What a worker says of itself."""

    address: str
    name: str
    host: str  # its architecture
    gpu: str  # a digest of its GPU; empty for none
    cores: int
    memory: int  # the bytes that its compilers may take together


class Stored(NamedTuple):
    """An entry of a worker's cache."""

    kind: str
    key: str
    is_file: bool = False  # whether its one file is meant


@dataclass(frozen=True)
class SourceOrder:
    """A frozen source, whose paths are still the client's."""

    source: FrozenSource
    top: Stored
    git_objects: list[list[Stored]]  # for each of its repositories


@dataclass(frozen=True)
class StepOrder:
    """All that a worker needs to run one step."""

    id: str
    action: str  # as JSON
    subject: str
    secrets: list[str]  # those that the action holds, for redacting
    timeout: float
    jobs: int  # how many compiles keep the cluster busy; 0 if no other worker can help
    trees: dict[str, Stored]  # by role
    source: SourceOrder | None
    before_all: tuple[Stored, bytes] | None  # its output, and its result as JSON
    downloads: DownloadPins
    has_strict_downloads: bool
    listings: dict[Stored, Listing]  # of the entries that the worker lacks
    owner: str  # names the folder of objects; empty for none
    objects: Listing  # to start with


@dataclass(frozen=True)
class News:
    """What a step has done since the client last asked."""

    events: list[Event]
    objects: list[Entry]  # that it has made or reused
    has_ended: bool


@dataclass(frozen=True)
class StepOutcome:
    """What a step's task returns."""

    listing: Listing  # of LOG, OUTPUT and RESULT
    executor: str
    compiled_on: dict[str, int]  # by the names of other workers


@dataclass(frozen=True)
class Ticket:
    """The argument of a compile's task: where to ask for the compile."""

    run: RunFacts
    worker: str  # the address of its step's
    step: str
    offer: str


@dataclass(frozen=True)
class CompileOrder:
    """One compile, complete but for its root's layers."""

    command: list[str]
    cwd: str
    variables: dict[str, str]
    preprocess: list[str]  # the command that must arrive at `proof`
    proof: str
    files: Listing  # relative to /


@dataclass(frozen=True)
class CompileOutcome:
    """What a compile's task returns, if it has succeeded."""

    worker: Worker
    files: Listing  # those that it wrote, relative to /
    messages: bytes
