"""The crates that a build compiled, for the SBOM and the licence files."""

from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from urllib.parse import quote

import msgspec

from tfbuild.client_settings.cargo import CRATES_IO_SOURCE, source_table
from tfbuild.client_settings.model import without_login
from tfbuild.parts.rust.cargo_lock import Crate, crates_in
from tfbuild.parts.rust.layout import OPTIONS, Rust, triple
from tfbuild.steps.workspace.compilers import traced
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import provenance
from tfbuild.util.text import read_text
from tfbuild.wheels.component import Component
from tfbuild.wheels.findings import Finding, warning
from tfbuild.wheels.licenses import is_license
from tfbuild.wheels.sbom import Use


class _Compiled(msgspec.Struct, array_like=True, frozen=True):
    """A line that rustc's launcher wrote."""

    name: str
    version: str
    license: str
    folder: str


def crate_components(space: Workspace, rust: Rust, trace: Set[str]) -> Iterator[Use]:
    """Each locked crate: "static" if its code was linked, and "build" if it only helped."""
    linked = traced(trace, "linked-crate")
    locked = {(crate.name, crate.version): crate for crate in _locked_crates(space)}
    for compiled in _compiled(trace):
        if crate := locked.get((compiled.name, compiled.version)):
            purl = _purl(crate)
            component = Component(crate.name, crate.version, purl, crate.checksum, compiled.license)
            yield component, "static" if compiled.folder in linked else "build", crate.stem
    if linked:
        origins = provenance.origins(space.folder_of(rust.layer))
        for component in (origin.component for origin in origins):
            if component.name in (f"rust-std-{triple(space.target.platform)}", "rust-src"):
                yield component, "static", "libstd.rlib"


def crate_licenses(space: Workspace, trace: Set[str]) -> Iterator[Component]:
    """One file for all linked crates, most of which have the same few texts."""
    linked = traced(trace, "linked-crate")
    users = defaultdict(list)
    for crate in _compiled(trace):
        marker = space.locate(f"{crate.folder}/.cargo-checksum.json")
        if marker and crate.folder in linked:
            for _, text in provenance.license_texts(filter(is_license, marker.parent.iterdir())):
                users[text.strip()].append(f"{crate.name} {crate.version}")
    sections = (f"== {', '.join(names)}\n\n{text}\n" for text, names in users.items())
    if users:
        yield Component("crates", license_texts=(("LICENSES.txt", "\n".join(sections)),))


def other_toolchains(rust: Rust, trace: Set[str]) -> Iterator[Finding]:
    """Of each that the build asked rustup for, and did not get."""
    for asked in sorted(traced(trace, "rustup")):
        if not f"{rust.version}.".startswith(f"{asked.partition('-')[0]}."):
            hint = f"pass --rust {asked}" if asked[0].isdigit() else "only releases can be had"
            yield warning(
                "rustup", f"the build asks for Rust {asked}, and got {rust.version}", hint
            )


def _locked_crates(space: Workspace) -> list[Crate]:
    added = space.action.added_files
    crates = set()
    for name in space.action.parts[OPTIONS]["locks"]:
        text = added[name] if name in added else read_text(space.context.source.top / name)
        crates.update(crates_in(text, name))
    return sorted(crates)


def _compiled(trace: Set[str]) -> Iterator[_Compiled]:
    for entry in sorted(traced(trace, "crate")):
        with suppress(msgspec.DecodeError):  # the project's code could have written anything
            yield msgspec.json.decode(entry, type=_Compiled)


def _purl(crate: Crate) -> str:
    purl = f"pkg:cargo/{crate.name}@{quote(crate.version)}"
    if crate.source == CRATES_IO_SOURCE:
        return purl
    table = source_table(without_login(crate.source))
    if crate.is_from_git:
        commit = crate.source.rpartition("#")[2]
        return f"{purl}?vcs_url=" + quote(f"git+{table['git']}@{commit}", safe="")
    return f"{purl}?repository_url=" + quote(table["registry"].removeprefix("sparse+"), safe="")
