"""An index of wheels that hold only metadata.

A resolver would run an sdist's code on the host to learn its dependencies. So it never sees one: it
sees a placeholder, which has no dependencies until the real wheel has been built in the sandbox.
"""

import html
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import Requirement

from tfbuild.indexes.simple_api import File
from tfbuild.locks.pin import Pin
from tfbuild.wheels.wheel import escape, requirements_of


@dataclass
class Placeholder:
    """One version of a package. It is complete once it has the real wheel's `metadata`."""

    pin: Pin
    version: str
    file: File | None = None
    metadata: Message | None = None


def write_index(folder: Path, packages: Mapping[str, Iterable[Placeholder]]) -> None:
    """A simple index, to be read through a file: URL."""
    for name, placeholders in packages.items():
        (folder / name).mkdir(parents=True)
        links = [
            _link(_write_wheel(folder / name, placeholder), placeholder)
            for placeholder in placeholders
        ]
        (folder / name / "index.html").write_text("<!DOCTYPE html>\n" + "".join(links), "utf-8")


def _link(wheel: str, placeholder: Placeholder) -> str:
    # A resolver wants a date under exclude-newer. Files that are too new get no placeholder.
    attributes = {"href": quote(wheel), "data-upload-time": "1970-01-01T00:00:00Z"}
    if requires_python := _requires_python(placeholder):
        attributes["data-requires-python"] = requires_python
    if placeholder.file and placeholder.file.yanked is not None:
        attributes["data-yanked"] = placeholder.file.yanked
    text = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<a {text}>{wheel}</a>\n"


def _requires_python(placeholder: Placeholder) -> str:
    if placeholder.metadata is not None:
        return str(placeholder.metadata.get("Requires-Python", ""))
    return placeholder.file.requires_python if placeholder.file else ""


def _write_wheel(folder: Path, placeholder: Placeholder) -> str:
    stem = f"{escape(placeholder.pin.name)}-{placeholder.version}"
    name = f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(_metadata(placeholder)) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return name


def _metadata(placeholder: Placeholder) -> Iterator[str]:
    yield from (
        "Metadata-Version: 2.1",
        f"Name: {placeholder.pin.name}",
        f"Version: {placeholder.version}",
    )
    if placeholder.metadata is None:
        return
    for extra in placeholder.metadata.get_all("Provides-Extra", []):
        yield f"Provides-Extra: {extra}"
    for line in requirements_of(placeholder.metadata):
        yield f"Requires-Dist: {by_name(line)}"


def by_name(requirement: str) -> str:
    """The requirement without its URL, which a placeholder answers for."""
    parsed = Requirement(requirement)
    parsed.url = None
    return str(parsed)
