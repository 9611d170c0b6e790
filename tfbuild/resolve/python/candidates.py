"""The packages of one resolution that no index serves as wheels, or that come from find-links."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.indexes.simple_api import File
from tfbuild.locks import direct
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import FIND_LINKS, STRONG_HASHES, Pin
from tfbuild.locks.sources import ALL
from tfbuild.plan import Target
from tfbuild.resolve.python import source_pins
from tfbuild.resolve.python.listings import Listings, best_wheel, is_sdist, version_of
from tfbuild.resolve.python.placeholders import Placeholder
from tfbuild.resolve.python.source_pins import BuiltRequirement
from tfbuild.util.redaction import redact
from tfbuild.wheels.wheel import name_and_version, read_metadata, requirements_of


class Candidates:
    """It grows as the resolver shows what it needs. Each method says whether it did."""

    def __init__(
        self,
        machine: Machine,
        target: Target,
        inputs: LockInputs,
        keep: Sequence[Pin],
        build: Callable[[Pin], BuiltRequirement],
    ) -> None:
        self._machine = machine
        self._target = target
        self._build = build
        self._sources = inputs.sources
        self._own_name = inputs.own_name
        self._kept = {pin.name: pin for pin in keep}
        self._urls = dict(inputs.sources.urls)
        self._located: set[str] = set()  # those that come from a URL
        self.listings = Listings(machine, target, inputs.sources)
        self.placeholders: dict[str, list[Placeholder]] = {}
        self.index_for = dict(inputs.sources.index_for)
        self._add_find_links()
        self._no_deps = inputs.no_deps
        self._note_requirements(inputs.requirements)
        self._add_without_dependencies()
        # Else an older release that has a wheel would take the pinned one's place.
        self._pinned_sdists = {pin.name for pin in keep if pin.source and not pin.url}

    def add_sdists(self, packages: Iterable[str]) -> bool:
        """Lets these packages be built from their sdists."""
        grew = False
        for name in map(canonicalize_name, packages):
            if name not in self.placeholders and self.may_build(name):
                index, files = self.listings.first_with(name)
                found = self._placeholders_for(name, index, files)
                if any(each.pin.source for each in found):
                    self.placeholders[name] = found
                    grew = True
        return grew

    def may_build(self, package: str) -> bool:
        return {ALL, package}.isdisjoint(self._sources.wheels_only)

    def bind(self, packages: Iterable[str]) -> bool:
        """Takes these packages from the URL or the index that the project names for them."""
        grew = False
        for name in sorted(set(map(canonicalize_name, packages)) - {self._own_name}):
            if name in self._urls and name not in self._located:
                self._add_url(name)
                grew = True
            elif name in self._sources.bindings and name not in self.index_for:
                self.index_for[name] = self._sources.bindings[name]
                grew = True
        return grew

    def learn_from(self, pins: Sequence[Pin]) -> bool:
        """False if the resolver chose these pins knowing all that there is to know of them."""
        names = {pin.name for pin in pins}
        if self.bind(names) or self.add_sdists(sorted(names & self._pinned_sdists)):
            return True
        chosen = filter(None, map(self.placeholder_of, pins))
        incomplete = [each for each in chosen if each.metadata is None]
        for placeholder in incomplete:
            self._complete(placeholder)
        return bool(incomplete)

    def placeholder_of(self, pin: Pin) -> Placeholder | None:
        """The one that the resolver chose, if it chose one."""
        listed = self.placeholders.get(pin.name, ())
        version = version_of(pin.version.lstrip("="))
        return next((each for each in listed if Version(each.version) == version), None)

    def kept_hashes(self, pin: Pin) -> tuple[str, ...]:
        """A pin that stays keeps its hashes, so that other bytes are noticed and not taken."""
        kept = self._kept.get(pin.name)
        if not kept or (kept.version, kept.index, kept.source) != (
            pin.version,
            pin.index,
            pin.source,
        ):
            return ()
        return tuple(each for each in kept.hashes if each.startswith(STRONG_HASHES))

    def _add_find_links(self) -> None:
        by_package = defaultdict(list)
        for file in self.listings.in_find_links():
            by_package[file.project].append(file)
        for name, files in by_package.items():
            is_bound = name in self.index_for or name in self._sources.bindings
            if not is_bound and (found := self._placeholders_for(name, FIND_LINKS, files)):
                self.placeholders[name] = found

    def _add_without_dependencies(self) -> None:
        """Their placeholders have none. A package without wheels gets its own when that shows."""
        for name in sorted(set(self._no_deps) - self.placeholders.keys()):
            found = self._placeholders_for(name, *self.listings.first_with(name))
            if wheels := [each for each in found if not each.pin.source]:
                self.placeholders[name] = wheels

    def _placeholders_for(self, name: str, index: str, files: Sequence[File]) -> list[Placeholder]:
        by_version = defaultdict(list)
        for file in filter(self._is_old_enough, files):
            if version := version_of(file.version):
                by_version[version].append(file)
        found = []
        for version, release in by_version.items():
            if chosen := self._choose(name, release):
                source = chosen.name if is_sdist(chosen) else ""
                pin = Pin(name, str(version), (), index, source=source)
                found.append(Placeholder(pin, str(version), chosen))
        return found

    def _is_old_enough(self, file: File) -> bool:
        limit = self._target.settings.exclude_newer
        return not (limit and file.uploaded) or file.uploaded <= datetime.fromisoformat(limit)

    def _choose(self, name: str, release: Sequence[File]) -> File | None:
        """A wheel if there is one, unless the lock has the sdist."""
        kept = self._kept.get(name)
        locked = (file for file in release if kept and kept.hashes and file.name == kept.source)
        wheel = best_wheel(release, self._target.python, self._target.platform)
        sdists = filter(is_sdist, release if self.may_build(name) else ())
        return next(locked, None) or wheel or next(sdists, None)

    def _note_requirements(self, requirements: Sequence[str]) -> None:
        """Binds what is needed for certain, and remembers the URLs of the rest."""
        needed = [requirement.name for requirement in applying(requirements, self._target)]
        for requirement in map(Requirement, requirements):
            if requirement.url and _holds_under_any_extra(requirement, self._target):
                self._note_url(canonicalize_name(requirement.name), requirement.url)
        self.bind(needed)

    def _note_url(self, name: str, url: str) -> None:
        known = self._urls.setdefault(name, url)
        if name not in self._sources.urls and self._normalized(name, known) != self._normalized(
            name, url
        ):
            message = f"{name} is required from two places: {redact(known)} and {redact(url)}"
            raise UsageError(message, "make them agree, or name one in [tool.uv.sources]")

    def _normalized(self, name: str, url: str) -> str:
        return direct.normalized(name, url, self._sources.home)

    def _add_url(self, name: str) -> None:
        self._located.add(name)
        url = self._normalized(name, self._urls[name])
        placeholder = Placeholder(
            source_pins.pin_url(self._machine, name, url, self._kept.get(name)), ""
        )
        self.placeholders[name] = [placeholder]
        self._complete(placeholder)

    def _complete(self, placeholder: Placeholder) -> None:
        pin = self._with_hashes(placeholder)
        if pin.source:
            built = self._build(pin)
            wheel = built.wheel
            pin = replace(pin, built_with=built.built_with)
        else:
            assert placeholder.file is not None
            wheel = self.listings.fetch(placeholder.file)
        metadata = read_metadata(wheel)
        name, version = name_and_version(metadata)
        if canonicalize_name(name) != pin.name or not (
            pin.url or Version(version) == Version(pin.version)
        ):
            message = f"{pin.source or wheel.name} holds {name} {version}, not {pin.requirement}"
            raise Error(message, "correct the requirement, or leave that release out with !=")
        placeholder.pin = replace(
            pin, declares=source_pins.declares(metadata) if pin.is_path else ""
        )
        if pin.name in self._no_deps:
            del metadata["Requires-Dist"]
        placeholder.version = str(Version(version))
        placeholder.metadata = metadata
        self._note_requirements(requirements_of(metadata))

    def _with_hashes(self, placeholder: Placeholder) -> Pin:
        pin = placeholder.pin
        kept = self._kept.get(placeholder.pin.name)
        if placeholder.file is None:
            return pin
        if kept and pin.source:
            pin = replace(pin, built_with=kept.built_with)
        if hashes := self.kept_hashes(pin):
            return replace(pin, hashes=hashes)
        if pin.source:
            return replace(pin, hashes=(f"sha256:{self.listings.sha256_of(placeholder.file)}",))
        return replace(pin, hashes=self.listings.hashes_of(self.listings.of(pin)))


def _holds_under_any_extra(requirement: Requirement, target: Target) -> bool:
    extras = re.findall(r'extra == "(.*?)"', str(requirement.marker))
    return any(any(applying([str(requirement)], target, extra)) for extra in ("", *extras))
