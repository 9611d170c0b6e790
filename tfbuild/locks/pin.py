"""A pinned Python requirement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.util.digests import digest

FIND_LINKS = "--find-links"  # in place of an index's name
STRONG_HASHES = ("sha256:", "sha384:", "sha512:")  # those that installers take


@dataclass(frozen=True)
class Pin:
    """One version of one distribution, with the hashes of its wheels or of its source."""

    name: str
    version: str  # or "@ URL"
    hashes: tuple[str, ...]
    index: str = ""  # by name; empty for the default one
    marker: str = ""
    via: tuple[str, ...] = ()
    # An sdist's file name, or the URL that was asked for. Empty if an index has the wheel.
    source: str = ""
    built_with: tuple["Pin", ...] = ()  # the source's build requirements
    declares: str = ""  # of a path, which can be edited: a digest of its dependencies

    @property
    def url(self) -> str:
        return self.version.removeprefix("@ ") if self.version.startswith("@") else ""

    @property
    def is_path(self) -> bool:
        return self.url.startswith("file:")

    @property
    def needs_hash(self) -> bool:
        """A commit is its own hash, and a path is part of the project's source."""
        return not self.url.startswith(("git+", "file:"))

    @property
    def requirement(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    def meets(self, requirement: Requirement) -> bool:
        """Whether that is sure without a resolver, which extras and URLs would take."""
        is_plain = not (requirement.url or requirement.extras or self.url)
        return is_plain and self.has_version_for(requirement)

    def has_version_for(self, requirement: Requirement) -> bool:
        is_named = canonicalize_name(requirement.name) == self.name
        return is_named and requirement.specifier.contains(self.version, prereleases=True)

    @property
    def line(self) -> str:
        """As a requirements file has it, with the hashes."""
        return " ".join([self.requirement, *(f"--hash={each}" for each in self.hashes)])


def with_build_requirements(pins: Sequence[Pin]) -> Iterator[Pin]:
    """Each pin, and all that it is built with."""
    for pin in pins:
        yield pin
        yield from with_build_requirements(pin.built_with)


def pins_key(pins: Sequence[Pin]) -> str:
    """A digest of what installing these pins gives."""
    return digest([(pin.line, pins_key(pin.built_with)) for pin in pins])
