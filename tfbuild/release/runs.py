"""The manifests of several jobs, read as one release."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.tags import Tag

from tfbuild.archives import BadArchive
from tfbuild.driver.manifest import FOLDER, TEST_MANIFEST, Manifest, TargetResult, read_manifest
from tfbuild.errors import UsageError, abbreviate
from tfbuild.settings.cibuildwheel_builds import BUILDS, system_of
from tfbuild.settings.model import HANDOVER_PLATFORMS
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.wheel import parse_name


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
    other_builds: set[str] = field(default_factory=set)  # the identifiers that it needs of those
    needs_sdist: bool = False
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

    def other_wheels(self) -> list[Path]:
        """The wheels under its folders that `other-platforms` asks for."""
        own = {path.name for path in self.files()}
        return [path for path in self.found if path.name not in own and self._is_wanted(path)]

    def _is_wanted(self, path: Path) -> bool:
        if not _platform_names(path) & self.other_platforms:
            return False
        # Nothing may take the place of a wheel that tfbuild has tested.
        if _serves_any(path, self.planned):
            return False
        is_manylinux = "manylinux" in path.name.rpartition("-")[2]
        return not is_manylinux or _serves_any(path, self.other_builds)

    def strays(self) -> list[Path]:
        """The files under its folders that are neither tfbuild's nor asked for."""
        known = {path.name for path in (*self.files(), *self.other_wheels())}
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
            *self._lacking_files(),
        ]

    def _lacking_files(self) -> Iterator[Problem]:
        others = self.other_wheels()
        # tfbuild's own abi3 wheel may serve a Python that it could not build for.
        tags = {tag for path in (*others, *self.files()) for tag in _tags(path)}
        expected = [build for build in BUILDS if build.id in self.other_builds]
        lacking = [build for build in expected if not any(map(build.is_served_by, tags))]
        for platform in dict.fromkeys(build.platform for build in lacking):
            names = abbreviate([build.id for build in lacking if build.platform == platform], 12)
            yield Problem(platform, f"is missing {names}; its job left no wheel")
        # Where the builds did not record identifiers, one wheel of a platform must do.
        known = {name for path in others for name in _platform_names(path)}
        known |= {build.platform for build in expected}
        known |= {"musllinux" for build in expected if build.libc == "musl"}
        if any("-musllinux_" in name for name in self.planned):  # tfbuild may have left it none
            known |= HANDOVER_PLATFORMS
        for name in sorted(self.other_platforms - known):
            yield Problem(name, "is missing; its job left no wheel")
        if self.needs_sdist and not any(build.manifest.sdist for build in self.builds):
            yield Problem("the sdist", "is missing; no job made one")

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
        found = list(distributions(folder))
        release.found += found
        if not paths and not any(map(_platform_names, found)):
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
                release.other_builds.update(manifest.other_builds)
                release.needs_sdist |= manifest.needs_sdist
                release.planned += [name for name in manifest.matrix if name not in release.planned]
            release.entries += [
                Entry(path.parents[1], manifest, target, path.name == TEST_MANIFEST)
                for target in manifest.targets
            ]
    return release


def distributions(folder: Path) -> Iterator[Path]:
    """The wheels and sdists under it."""
    for path in sorted((*folder.glob("**/*.whl"), *folder.glob("**/*.tar.gz"))):
        if FOLDER not in path.relative_to(folder).parts:
            yield path


def _tags(path: Path) -> frozenset[Tag]:
    """No tags for an sdist, or for a name that is not a wheel's."""
    try:
        return parse_name(path.name).tags
    except BadArchive:
        return frozenset()


def _platform_names(path: Path) -> set[str]:
    """The values of `other-platforms` that could bring this wheel."""
    systems = {system_of(tag.platform) for tag in _tags(path)}
    names = {build.platform for build in BUILDS if build.system in systems}
    return names | {"musllinux" for system in systems if system.startswith("musllinux")}


def _serves_any(path: Path, identifiers: Iterable[str]) -> bool:
    wanted = set(identifiers)
    tags = _tags(path)
    return any(build.is_served_by(tag) for build in BUILDS if build.id in wanted for tag in tags)
