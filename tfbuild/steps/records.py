"""What steps record of a wheel. The manifest has these as they are."""

from typing import Literal

from msgspec import Struct, field

from tfbuild.locks.downloads_lock import Fetched
from tfbuild.locks.pin import Pin
from tfbuild.wheels.findings import Finding


class Stage(Struct, omit_defaults=True):
    """When and where a stage of one target ran."""

    name: str
    start: float  # Unix time
    seconds: float
    worker: str = ""  # of a cluster
    compiled_on: dict[str, int] = {}  # how many of its compiles each other worker took


class BuildRecord(Struct):
    """How a wheel came to be. It is cached with the wheel."""

    wheel: str
    sha256: str
    size: int
    requirements: tuple[Pin, ...]
    findings: list[Finding]
    bundled: list[str]
    cpu_levels: list[str]
    gpu_architectures: list[str]
    objects_reused: int
    objects_compiled: int
    reused: bool = False
    # The locks that the project lacks, by their names in the source.
    added_files: dict[str, str] = field(default_factory=dict, name="cargo_locks")
    downloads: list[Fetched] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of its hooks and downloads
    headers: str = ""  # the older Python whose headers an abi3 wheel was compiled with
    compiled_against: list[str] = field(default_factory=list)  # build requirements with headers


class TestRecord(Struct):
    """How a wheel was tested, and what came of it."""

    status: Literal["passed", "flaky", "failed"]
    execution: Literal["native", "emulated"]
    gpu: Literal["none", "run", "not run"]
    requirements: tuple[Pin, ...]
    modules: list[str] = field(default_factory=list)
    attempts: int = 0  # of the test command
    cases: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    reused: bool = False
