"""A pinned Python requirement."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfbuild.digests import digest


@dataclass(frozen=True)
class Pin:
    """One version of one distribution, with the hashes of its wheels."""

    name: str
    version: str  # or "@ URL"
    hashes: tuple[str, ...]
    index: str = ""  # by name; empty for the default one
    marker: str = ""
    via: tuple[str, ...] = ()

    @property
    def requirement(self) -> str:
        if self.version.startswith("@"):
            return f"{self.name} {self.version}"
        return f"{self.name}=={self.version}"

    @property
    def line(self) -> str:
        """As a requirements file has it, with the hashes."""
        return " ".join([self.requirement, *(f"--hash={each}" for each in self.hashes)])


def pins_key(pins: Sequence[Pin]) -> str:
    """A digest of what installing these pins gives."""
    return digest([pin.line for pin in pins])
