"""The crates of a project's locks, as folders that an offline cargo takes for their sources."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from tfbuild import archives
from tfbuild.client_settings.cargo import CRATES_IO, CRATES_IO_SOURCE, CargoSettings, source_table
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.parts.rust.cargo_lock import Crate
from tfbuild.parts.rust.crate_registry import fetch_crate
from tfbuild.parts.rust.layout import SOURCES_FILE
from tfbuild.resolve import git_checkouts
from tfbuild.resolve.git_checkouts import GitUrl
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code
from tfbuild.util.redaction import redact
from tfbuild.util.serialize import to_json
from tfbuild.util.text import read_toml_1_1, table_at
from tfbuild.util.trees import remove, walk

_THREADS = 8
_CHECKSUM_FILE = ".cargo-checksum.json"


def vendor(machine: Machine, settings: CargoSettings, crates: Iterable[Crate]) -> Path:
    """A read-only folder of the crates, which are fetched, checked and unpacked once."""
    by_source: dict[str, list[Crate]] = defaultdict(list)
    for crate in sorted(set(crates)):
        by_source[crate.source].append(crate)

    def make(folder: Path) -> None:
        sources = {}
        for source, listed in by_source.items():
            place = folder / (CRATES_IO if source == CRATES_IO_SOURCE else digest(source)[:16])
            if listed[0].is_from_git:
                place = _link_from_git(machine, listed, place)
            else:
                with events.activity("crates", "download"):
                    _unpack_all(machine, settings, listed, place)
            sources[source] = str(place.relative_to(folder))
        (folder / SOURCES_FILE).write_bytes(to_json(sources))

    return machine.cache.get("sources", digest(own_code(), by_source), make)


def _unpack_all(machine: Machine, settings: CargoSettings, crates: list[Crate], to: Path) -> None:
    to.mkdir()
    with ThreadPoolExecutor(_THREADS) as pool:
        files = pool.map(partial(fetch_crate, machine, settings), crates)
        for crate, file in zip(crates, files, strict=True):
            with machine.cache.scratch() as scratch:
                (scratch / "all").mkdir()
                remove(to / crate.stem)  # two locks may give it different checksums
                archives.extract(file, scratch / "all").rename(to / crate.stem)
            _mark_as_checked(to / crate.stem, crate.checksum)


def _mark_as_checked(folder: Path, checksum: str | None) -> None:
    write(folder / _CHECKSUM_FILE, json.dumps({"files": {}, "package": checksum}))


def _link_from_git(machine: Machine, crates: list[Crate], checkout: Path) -> Path:
    """A folder of links to the crates. It is in their workspace, which they may inherit from."""
    repository = source_table(crates[0].source)["git"]
    url = GitUrl(repository, crates[0].source.rpartition("#")[2], "")
    ignored = shutil.ignore_patterns(".git")
    shutil.copytree(git_checkouts.checkout(machine, url), checkout, symlinks=True, ignore=ignored)
    manifests = dict(_manifests_in(checkout))
    folders = {}
    for crate in crates:
        named = (
            folder
            for folder, manifest in manifests.items()
            if table_at(manifest, "package").get("name") == crate.name
        )
        folder = next(named, None)
        if folder is None:
            message = f"{redact(repository)} has no crate {crate.name} at {url.ref}"
            raise Error(message, "run `cargo update` on that crate")
        folders[crate] = folder
    first = folders[crates[0]]
    roots = (each for each in (first, *first.parents) if "workspace" in manifests.get(each, ()))
    links = next(roots, checkout) / ".tfbuild-crates"
    remove(links)
    links.mkdir()
    for crate, folder in folders.items():
        _mark_as_checked(folder, None)
        (links / crate.stem).symlink_to(os.path.relpath(folder, links))
    return links


def _manifests_in(checkout: Path) -> Iterator[tuple[Path, dict[str, object]]]:
    """From the outermost. Like cargo, it passes over templates and broken examples."""
    names = (name for name in walk(checkout) if os.path.basename(name) == "Cargo.toml")
    for name in sorted(names, key=lambda name: (name.count("/"), name)):
        with suppress(UsageError, OSError):
            yield (checkout / name).parent, read_toml_1_1(checkout / name)
