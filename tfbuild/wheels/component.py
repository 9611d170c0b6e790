"""Another project's code, as an SBOM lists it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Component:
    """A package, a download or a lone library, with its licence if that is known."""

    name: str
    version: str = ""
    purl: str = ""
    sha256: str = ""
    license: str = ""
    license_texts: tuple[tuple[str, str], ...] = ()  # (file name, text)
