"""The manifests of several jobs, read as one release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.driver.manifest import FOLDER, TEST_MANIFEST, Manifest, TargetResult, read_manifest
from tfbuild.errors import UsageError, abbreviate
from tfbuild.util.digests import sha256_of

# By how a platform tag begins.
_OTHER_PLATFORMS = {
    "macosx": "macos",
    "win": "windows",
    "win32": "windows",
    "musllinux": "musllinux",
}


@dataclass(frozen=True)
class Entry:
    """One target's result in one job."""

    folder: Path
    manifest: Manifest
    result: TargetResult
    is_retest: bool

    @property
    def label(self) -> str:
        if not self.is_retest:
            return self.result.id
        has_gpu = self.result.tests and self.result.tests.gpu == "run"
        return f"{self.result.id} on {self.manifest.host}" + (" with a GPU" if has_gpu else "")


@dataclass(frozen=True)
class Problem:
    """One reason why a release is not green."""

    subject: str
    message: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}"


@dataclass(frozen=True)
class Remark:
    """Something that did not stop these targets, and that whoever releases them should know."""

    text: str
    is_waived: bool
    places: tuple[str, ...]

    def __str__(self) -> str:
        prefix = "waived for " if self.is_waived else ""
        return f"{prefix}{abbreviate(self.places)}: {self.text}"


@dataclass
class Release:
    """The results of all jobs, and the targets that there should be."""

    entries: list[Entry] = field(default_factory=list)
    planned: list[str] = field(default_factory=list)
    unreadable: list[Problem] = field(default_factory=list)
    native_tests: Sequence[str] = ()
    gpu_tests: set[str] = field(default_factory=set)  # architectures
    other_platforms: set[str] = field(default_factory=set)  # those that it needs
    other_wheels: dict[Path, str] = field(default_factory=dict)  # those found, and the platform
    found: list[Path] = field(default_factory=list)  # every wheel and sdist under its folders

    @property
    def builds(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.is_retest]

    def files(self) -> dict[Path, str]:
        """Each file that tfbuild made, once, with its recorded hash."""
        found = [
            (build.folder / build.result.wheel, build.result.sha256 or "")
            for build in self.builds
            if build.result.wheel
        ]
        found += [
            (build.folder / sdist.file, sdist.sha256)
            for build in self.builds
            if (sdist := build.manifest.sdist)
        ]
        # Jobs that share an abi3 wheel each have a copy of it.
        distinct = {(path.name, sha256): path for path, sha256 in found}
        return {path: sha256 for (_, sha256), path in distinct.items()}

    def strays(self) -> list[Path]:
        """The files under its folders that are neither tfbuild's nor of another platform."""
        known = {path.name for path in (*self.files(), *self.other_wheels)}
        return [path for path in self.found if path.name not in known]

    def remarks(self) -> list[Remark]:
        """Waived findings, and then warnings."""
        places: dict[tuple[str, bool], list[str]] = {}
        for entry in self.entries:
            for finding in entry.result.findings():
                key = (f"{finding.message} [{finding.check}]", finding.severity == "waived")
                places.setdefault(key, []).append(entry.label)
            for text in entry.result.build.warnings if entry.result.build else ():
                places.setdefault((text, False), []).append(entry.label)
        remarks = (Remark(*key, tuple(dict.fromkeys(labels))) for key, labels in places.items())
        return sorted(remarks, key=lambda remark: not remark.is_waived)

    def problems(self) -> list[Problem]:
        """Whatever keeps the release from being green."""
        return [
            *self.unreadable,
            *self._incomplete(),
            *self._not_natively_tested(),
            *self._not_run_on_gpu(),
            *self._altered(),
            *self._lacking_platforms(),
        ]

    def _lacking_platforms(self) -> Iterator[Problem]:
        for name in sorted(self.other_platforms - set(self.other_wheels.values())):
            yield Problem(name, "is missing; its job left no wheel")

    def _incomplete(self) -> Iterator[Problem]:
        present = {build.result.id for build in self.builds}
        yield from (
            Problem(name, "is missing; its job left no result")
            for name in self.planned
            if name not in present
        )
        for entry in self.entries:
            if entry.result.status != "passed":
                unfinished = entry.result.status in ("pending", "planned")
                yield Problem(
                    entry.label, "did not finish" if unfinished else entry.result.verdict()
                )

    def _not_natively_tested(self) -> Iterator[Problem]:
        results = (entry.result for entry in self.entries if entry.result.status == "passed")
        native = {
            (result.sha256, result.python)
            for result in results
            if result.tests and result.tests.execution == "native"
        }
        for result in (build.result for build in self.builds if build.result.wheel):
            if result.arch in self.native_tests and (result.sha256, result.python) not in native:
                yield Problem(result.id, f"has passed no test on a real {result.arch} machine")

    def _not_run_on_gpu(self) -> Iterator[Problem]:
        results = (entry.result for entry in self.entries if entry.result.status == "passed")
        run = {
            (result.sha256, result.python)
            for result in results
            if result.tests and result.tests.gpu == "run"
        }
        for result in (build.result for build in self.builds if build.result.wheel):
            is_required = result.is_for_gpu and result.arch in self.gpu_tests
            if is_required and (result.sha256, result.python) not in run:
                yield Problem(result.id, "its GPU code was not run, which gpu-runner requires")

    def _altered(self) -> Iterator[Problem]:
        seen = set()
        for path, sha256 in self.files().items():
            if not path.is_file():
                yield Problem(path.name, f"is not in {path.parent}")
            elif sha256_of(path) != sha256:
                yield Problem(path.name, "has changed since it was tested")
            elif path.name in seen:
                yield Problem(path.name, "was built twice, with different bytes")
            seen.add(path.name)


def read_release(
    folders: Sequence[Path], native_tests: Sequence[str] = (), *, partial: bool = False
) -> Release:
    """With `partial`, only the targets that the jobs began are expected."""
    release = Release(native_tests=native_tests)
    for folder in folders:
        paths = sorted(folder.glob(f"**/{FOLDER}/*manifest.json"))
        found = list(_distributions(folder))
        others = dict(_other_wheels(found))
        release.found += found
        release.other_wheels |= others
        if not paths and not others:
            release.unreadable.append(Problem(str(folder), f"holds no {FOLDER}/manifest.json"))
        for path in paths:
            try:
                manifest = read_manifest(path)
            except UsageError as error:
                release.unreadable.append(Problem(str(path.parents[1]), error.message))
                continue
            if manifest.gpu_tests and not partial:
                release.gpu_tests.add(manifest.gpu_tests)
            if not partial:
                release.other_platforms.update(manifest.other_platforms)
                release.planned += [name for name in manifest.matrix if name not in release.planned]
            release.entries += [
                Entry(path.parents[1], manifest, target, path.name == TEST_MANIFEST)
                for target in manifest.targets
            ]
    return release


def _distributions(folder: Path) -> Iterator[Path]:
    for path in sorted((*folder.glob("**/*.whl"), *folder.glob("**/*.tar.gz"))):
        if FOLDER not in path.relative_to(folder).parts:
            yield path


def _other_wheels(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    for path in paths:
        family = path.stem.rpartition("-")[2].partition("_")[0]
        if path.suffix == ".whl" and family in _OTHER_PLATFORMS:
            yield path, _OTHER_PLATFORMS[family]
