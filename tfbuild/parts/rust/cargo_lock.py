"""The format of Cargo.lock, as far as tfbuild reads it."""

import re
import tomllib
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta

from tfbuild.errors import UsageError

_SOURCE = r"(registry|sparse)\+\w+://\S+|git\+\w+://[^#]+#[0-9a-f]{40,64}"


@dataclass(frozen=True, order=True)
class Crate:
    """One package of a lock. Its name and version go into paths and addresses."""

    name: Annotated[str, Meta(pattern=r"\A[\w-]+\Z")]
    version: Annotated[str, Meta(pattern=r"\A\d[\w.+-]*\Z")]
    source: Annotated[str, Meta(pattern=rf"\A({_SOURCE})?\Z")] = ""  # none for the project's own
    checksum: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def is_from_git(self) -> bool:
        return self.source.startswith("git+")


class _Lock(msgspec.Struct):
    package: list[Crate] = []
    metadata: dict[str, str] = {}  # has the checksums in the first format


def crates_in(text: str, origin: str) -> list[Crate]:
    """All but the project's own."""
    hint = "restore it, or have `cargo generate-lockfile` write it anew"
    try:
        lock = msgspec.convert(tomllib.loads(text), _Lock)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{origin} is not a valid Cargo.lock: {error}", hint) from None
    crates = []
    for crate in lock.package:
        checksum = crate.checksum or lock.metadata.get(f"checksum {crate} ({crate.source})", "")
        if crate.is_from_git:
            crates.append(crate)
        elif re.fullmatch(r"[0-9a-f]{64}", checksum) and crate.source:
            crates.append(Crate(crate.name, crate.version, crate.source, checksum))
        elif crate.source:
            raise UsageError(f"{origin} has no valid checksum for {crate}", hint)
    return crates
