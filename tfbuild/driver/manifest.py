"""The record of a run: `.tfbuild/manifest.json` in the output folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from tfbuild.errors import UsageError
from tfbuild.files import write_atomically
from tfbuild.locks.downloads_lock import DownloadPins
from tfbuild.locks.migration import needs_of_0_1
from tfbuild.plan import Target, built_for
from tfbuild.platforms import Platform, Python, manylinux, musllinux
from tfbuild.project.needs import Needs
from tfbuild.settings.config import Config
from tfbuild.settings.model import Settings
from tfbuild.steps.records import BuildRecord, Stage, TestRecord
from tfbuild.util.redaction import is_secret_name, redact, secret_hash
from tfbuild.util.serialize import map_strings, to_json
from tfbuild.wheels.findings import SKIPPED, Finding

FORMAT = 1
FOLDER = ".tfbuild"
TEST_MANIFEST = "test-manifest.json"  # of `tfbuild test`


class TargetFailure(Struct):
    """Why a target failed."""

    stage: str
    message: str
    hint: str
    exit_status: int
    log_tail: str = ""
    kept_wheel: str = ""  # relative to the output folder
    kept_step: bool = False  # whether `run --failed` can open it


class TargetResult(Struct, kw_only=True):
    """One target's entry."""

    id: Annotated[str, Meta(pattern=r"\A[\w.-]+\Z")]  # it names the log
    # `built` is a verified wheel whose tests were skipped. A killed run leaves `pending`.
    status: Literal["planned", "pending", "passed", "built", "failed"]
    wheel: str | None = None
    sha256: str | None = None
    python: Annotated[str, Meta(pattern=r"\A3\.[0-9]{1,2}t?\Z")]
    arch: Annotated[str, Meta(pattern=r"\A(x86_64|aarch64)\Z")]
    libc: Literal["glibc", "musl"] = "glibc"
    glibc: Annotated[str, Meta(pattern=r"\A2\.[0-9]{2}\Z")] | None  # None for musl
    variant: Annotated[str, Meta(pattern=r"\A[\w.-]*\Z")]
    cuda: Annotated[str, Meta(pattern=r"\A(1[2-9](\.[0-9]{1,2})?)?\Z")]
    mark: str
    network: bool
    seconds: float = 0
    shares: str | None = None  # the target whose abi3 wheel this one tests
    settings: dict[str, Any]
    variables: dict[str, str] = field(default_factory=dict)
    toolchain: list[str] = field(default_factory=list)
    needs: Needs | None = None  # what its hooks asked for
    build: BuildRecord | None = None
    tests: TestRecord | None = None
    failure: TargetFailure | None = None
    stages: list[Stage] = field(default_factory=list)
    log: str | None = None  # these two are relative to the output folder
    junit: str | None = None

    @classmethod
    def planned(cls, target: Target) -> "TargetResult":
        """A target on which no work has begun."""
        return cls(
            id=target.id,
            status="planned",
            python=target.python.name,
            arch=target.platform.arch,
            libc="musl" if target.platform.is_musl else "glibc",
            glibc=None if target.platform.is_musl else target.platform.libc.version,
            variant=target.variant,
            cuda=target.cuda_version,
            mark=target.mark,
            network=target.settings.allow_network,
            settings=recorded_settings(target.settings),
            needs=target.needs if target.needs != Needs() else None,
        )

    def target_with(self, settings: Settings) -> Target:
        """The recorded target, with these settings."""
        python = Python(self.python)
        platform = manylinux(self.arch, self.glibc) if self.glibc else musllinux(self.arch)
        return Target(
            python,
            platform,
            self.variant,
            self.cuda,
            self.mark,
            settings,
            settings,
            self.needs or Needs(),
        )

    def target_for(self, config: Config, python: Python, platform: Platform) -> Target:
        """The recorded variant under today's settings, for a Python that its wheel serves."""
        return built_for(config, python, platform, self.variant, self.cuda)

    @property
    def is_for_gpu(self) -> bool:
        return bool(self.cuda)

    def findings(self) -> list[Finding]:
        """The warnings and the waived findings of its build and its tests."""
        found = [finding for part in (self.build, self.tests) if part for finding in part.findings]
        waive = self.settings.get("waive")
        if self.build and isinstance(waive, list):
            found += [Finding(name, "waived", "not checked") for name in SKIPPED if name in waive]
        return [finding for finding in found if finding.severity != "error"]

    def verdict(self) -> str:
        """The outcome in a few words, for tables."""
        if self.failure:
            return f"failed at {self.failure.stage}"
        if self.tests is None or self.status != "passed":
            return "not tested" if self.status == "built" else self.status
        tests = self.tests
        words = [f"{count} {outcome}" for outcome, count in sorted(tests.cases.items())]
        if tests.status == "flaky" and "flaky" not in tests.cases:
            words.append("flaky")
        words = words or ["passed" if tests.attempts else "imports passed"]
        if tests.execution == "emulated":
            words.append("emulated")
        if tests.gpu == "not run":
            words.append("GPU code not run")
        if waived := {each.check for each in self.findings() if each.severity == "waived"}:
            words.append(f"waived {' and '.join(sorted(waived))}")
        return ", ".join(words)


class SourceRecord(Struct):
    """Which source was built."""

    path: str  # relative to the output folder
    digest: str | None = None
    commit: str | None = None
    git_state: str | None = None
    output: str | None = None  # the output folder, if it lies in the project
    without_outputs: str | None = None  # the digest, leaving out what other runs delivered there


class Sdist(Struct):
    """The sdist that was made beside the wheels."""

    file: str
    sha256: str


class Manifest(Struct, kw_only=True):
    """The whole record. docs/reference/manifest.md describes its format."""

    format: int = FORMAT
    tfbuild: str
    project: str
    host: str
    executor: str | None = None  # None if everything came from the cache
    source: SourceRecord | None = None
    source_date_epoch: int | None = None
    date: str | None = None  # of a nightly
    matrix: list[str] = field(default_factory=list)
    gpu_tests: str | None = None  # the architecture whose CUDA wheels must pass on a GPU
    other_platforms: tuple[str, ...] = ()  # whose wheels a release needs
    other_builds: tuple[str, ...] = ()  # which of them, by cibuildwheel's identifiers
    needs_sdist: bool = False
    targets: list[TargetResult]
    sdist: Sdist | None = None
    toolchain: dict[str, list[str]] = field(default_factory=dict)
    downloads: DownloadPins = DownloadPins()

    def to_json(self) -> str:
        return msgspec.json.format(to_json(self), indent=1).decode() + "\n"

    def write(self, output: Path, name: str = "manifest.json") -> None:
        write_atomically(output / FOLDER / name, self.to_json())


def read_manifest(path: Path) -> Manifest:
    hint = f"name the {FOLDER}/manifest.json that `tfbuild wheel` wrote"
    try:
        document = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict)
        if document.get("format", FORMAT) != FORMAT:
            raise UsageError(f"{path} has manifest format {document['format']}", "upgrade tfbuild")
        return _migrated(document, msgspec.convert(document, Manifest))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", hint) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a manifest: {error}", hint) from None


def _migrated(document: dict[str, Any], manifest: Manifest) -> Manifest:
    """tfbuild 0.2.0 marked a target that it built from the locks of 0.1."""
    for entry, result in zip(document["targets"], manifest.targets, strict=True):
        if (entry.get("needs") or {}).get("from_old_lock"):
            build = result.build.requirements if result.build else ()
            result.needs = needs_of_0_1(build, result.tests.requirements if result.tests else ())
    return manifest


def hide_if_secret(name: str, value: str) -> str:
    """A value that may be a credential is recorded only by a slow hash, enough to compare it."""
    return secret_hash(name, value) if is_secret_name(name) or redact(value) != value else value


def recorded_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: hide_if_secret(name, value) for name, value in variables.items()}


def recorded_settings(settings: Settings) -> dict[str, Any]:
    """The settings that bear on a wheel, as plain data without credentials."""
    shown = {"package": settings.package} | settings.show("build", "check", "test", "lock")
    entries = (entry.partition("=") for entry in settings.action_env)
    shown["action_env"] = [
        name + equals + (hide_if_secret(name, value) if value else "")
        for name, equals, value in entries
    ]
    for key in ("environment", "test-environment"):
        pairs = getattr(settings, key.replace("-", "_"))
        shown[key] = [f"{name}={hide_if_secret(name, value)}" for name, value in pairs]
    shown["index"] = [name for name, _ in settings.index]
    recorded: dict[str, Any] = map_strings(redact, shown)
    return recorded
