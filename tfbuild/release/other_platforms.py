"""Wheels that cibuildwheel made. tfbuild cannot run them, and checks what needs no running."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from tfbuild.archives import BadArchive, extract_zip
from tfbuild.cache import Cache
from tfbuild.errors import abbreviate
from tfbuild.release.runs import Problem, Release
from tfbuild.settings.readers import read_table
from tfbuild.steps import naming
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.wheels import identity
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.check_package import check_package
from tfbuild.wheels.findings import Expectations
from tfbuild.wheels.pack import pack
from tfbuild.wheels.wheel import Wheel, parse_name, read_metadata, read_wheel, requirements_of

_NIGHTLY_SETTINGS = ("date", "nightly-name", "nightly-version")


class OtherWheels:
    """Those of a release that is otherwise complete. `files` has them as they are to go up."""

    def __init__(self, release: Release, cache: Cache) -> None:
        self._release = release
        self._cache = cache
        self._first = release.builds[0]
        self._own = [path for path in release.files() if path.suffix == ".whl"]
        self._by_name: dict[str, Path] = {}
        self.files: list[Path] = []
        self.problems: list[Problem] = []
        for path in release.other_wheels():
            self._add(path)
        self._warn_of_other_dependencies()

    def _add(self, path: Path) -> None:
        twin = self._by_name.setdefault(path.name, path)
        if twin != path:
            if sha256_of(twin) != sha256_of(path):
                self.problems.append(Problem(path.name, "was built twice, with different bytes"))
            return
        try:
            faults = list(self._faults(path))
        except BadArchive as error:
            faults = [error.message]
        if not faults:
            self.files.append(self._as_nightly(path) if self._first.manifest.date else path)
            faults = list(self._other_version(self.files[-1]))
        self.problems += (Problem(path.name, fault) for fault in faults)

    def _faults(self, path: Path) -> Iterator[str]:
        with self._cache.scratch() as scratch:
            wheel = read_wheel(path, scratch)
        waived = self._first.result.settings.get("waive", ())
        for finding in check_package(wheel, Expectations(exports_of=lambda *_: None)):
            if finding.severity == "error" and finding.check not in waived:
                yield f"{finding.message} [{finding.check}]"
        project = self._first.manifest.project
        if project and wheel.name.distribution != project:
            yield f"is not a wheel of {project}"
        if "missing-module" not in waived and (lacking := self._lacking_modules(wheel)):
            yield (
                f"lacks {abbreviate(lacking)}, which tfbuild's wheels have; install in "
                "cibuildwheel's before-all what `library` and `tool` name [missing-module]"
            )

    def _lacking_modules(self, wheel: Wheel) -> list[str]:
        """Those that a Linux job may have left out, as it gets no `library` and no `tool`."""
        settings = self._first.result.settings
        tag = min(wheel.name.tags, key=str)
        is_alike = "linux" in tag.platform and tag.interpreter.startswith("cp")
        if not is_alike or not (settings.get("library") or settings.get("tool")):
            return []
        return sorted(self._common_modules - wheel.modules.keys())

    @cached_property
    def _common_modules(self) -> set[str]:
        """The extension modules that each of tfbuild's own wheels has."""
        with self._cache.scratch() as scratch:
            return set.intersection(*(set(read_wheel(path, scratch).modules) for path in self._own))

    def _other_version(self, path: Path) -> Iterator[str]:
        """A variant's local version is its own."""
        own = Version(parse_name(self._own[0].name).version)
        if Version(Version(parse_name(path.name).version).public) != Version(own.public):
            yield f"has another version than {self._own[0].name}"

    def _as_nightly(self, path: Path) -> Path:
        recorded = self._first.result.settings
        old = parse_name(path.name)
        table = {name: recorded[name] for name in _NIGHTLY_SETTINGS}
        settings = read_table(table, "the manifest").resolve()
        name, version = naming.nightly(settings, old.distribution, old.version)
        with self._cache.scratch() as tree:
            extract_zip(path, tree)
            renamed = self._cache.folder() / identity.rename(tree, path.name, name, version)
            pack(str(tree), str(renamed), self._first.manifest.source_date_epoch or 0)
        return renamed

    def _warn_of_other_dependencies(self) -> None:
        """Many a setup.py chooses them by platform, and pip copes with that."""
        needs = {path: requirements_of(read_metadata(path)) for path in (*self._own, *self.files)}
        for path, finding in check_agreement(needs):
            if path in self.files:
                events.warn(f"{finding.message}; {finding.hint}")
