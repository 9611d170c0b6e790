"""An index of wheels that hold only metadata.

A resolver would run an sdist's code on the host to learn its dependencies. So it never sees one: it
sees a stand-in, which has no dependencies until the real wheel has been built in the sandbox.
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
class StandIn:
    """One version of a package. It is complete once it has the real wheel's `metadata`."""

    pin: Pin
    version: str
    file: File | None = None
    metadata: Message | None = None


def write_index(folder: Path, packages: Mapping[str, Iterable[StandIn]]) -> None:
    """A simple index, to be read through a file: URL."""
    for name, stand_ins in packages.items():
        (folder / name).mkdir(parents=True)
        links = [_link(_write_wheel(folder / name, each), each) for each in stand_ins]
        (folder / name / "index.html").write_text("<!DOCTYPE html>\n" + "".join(links), "utf-8")


def _link(wheel: str, stand_in: StandIn) -> str:
    # A resolver wants a date under exclude-newer. Files that are too new get no stand-in.
    attributes = {"href": quote(wheel), "data-upload-time": "1970-01-01T00:00:00Z"}
    if requires_python := _requires_python(stand_in):
        attributes["data-requires-python"] = requires_python
    if stand_in.file and stand_in.file.yanked is not None:
        attributes["data-yanked"] = stand_in.file.yanked
    text = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<a {text}>{wheel}</a>\n"


def _requires_python(stand_in: StandIn) -> str:
    if stand_in.metadata is not None:
        return str(stand_in.metadata.get("Requires-Python", ""))
    return stand_in.file.requires_python if stand_in.file else ""


def _write_wheel(folder: Path, stand_in: StandIn) -> str:
    stem = f"{escape(stand_in.pin.name)}-{stand_in.version}"
    name = f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(_metadata(stand_in)) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return name


def _metadata(stand_in: StandIn) -> Iterator[str]:
    yield from (
        "Metadata-Version: 2.1",
        f"Name: {stand_in.pin.name}",
        f"Version: {stand_in.version}",
    )
    if stand_in.metadata is None:
        return
    for extra in stand_in.metadata.get_all("Provides-Extra", []):
        yield f"Provides-Extra: {extra}"
    for line in requirements_of(stand_in.metadata):
        yield f"Requires-Dist: {by_name(line)}"


def by_name(requirement: str) -> str:
    """The requirement without its URL, which a stand-in answers for."""
    parsed = Requirement(requirement)
    parsed.url = None
    return str(parsed)
