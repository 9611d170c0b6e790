"""Turning a set's specs into pins."""

import sys
import threading
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from tfbuild import uv
from tfbuild.cache import Cache
from tfbuild.client_settings import python
from tfbuild.client_settings.model import as_url
from tfbuild.errors import UsageError, abbreviate
from tfbuild.network import Network
from tfbuild.network.downloads import fetch_unpinned, file_name
from tfbuild.network.http import NotFound
from tfbuild.platforms import CPUS, GLIBCS, manylinux, version_tuple
from tfbuild.toolchain.channel import Channel, OtherChannel
from tfbuild.toolchain.packages import CHANNEL, DEBIAN, PYPI, Package
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.toolchain.repodata import bad_list, repodata
from tfbuild.toolchain.sets import CHOSEN_ROLES, PackageSet
from tfbuild.toolchain.shards import sharded_repodata
from tfbuild.util import events
from tfbuild.util.redaction import redact

_one_at_a_time = threading.Lock()
_TIME_LIMIT = timedelta(minutes=10)


def solve(
    wanted: PackageSet,
    cache: Cache,
    network: Network,
    keep: tuple[Package, ...] = (),
    exclude_newer: str = "",
) -> tuple[Package, ...]:
    """The newest packages that fit, but those in `keep` where they still do."""
    if wanted.channel == DEBIAN:
        return shipped_pins()[wanted.name]  # tfbuild's own code is written for these releases
    with _one_at_a_time, events.activity(wanted.name, "solve"):
        if wanted.channel == PYPI:
            return _solve_wheels(wanted, cache, network)
        channel = Channel(cache, network)
        channel.note_other_channels()

        def solve_on(mirror: str) -> list[Package]:
            lists = _package_lists(channel, mirror, wanted, keep)
            if mirror in channel.guesses and not _holds_conda_forge(lists):
                raise OtherChannel
            try:
                records = _solve_avoiding(wanted, lists, keep, exclude_newer)
            except UsageError:
                raise
            except Exception as error:
                if not _is_unsolvable(error):
                    raise bad_list(mirror, error) from None
                message = f"cannot solve {wanted.name}: {str(error).strip()}"
                raise UsageError(message, _hint(wanted, lists, exclude_newer)) from None
            return [_package(record, channel, mirror) for record in records]

        return tuple(sorted(channel.on_any_mirror(solve_on), key=lambda package: package.name))


def _package_lists(
    channel: Channel, mirror: str, wanted: PackageSet, keep: tuple[Package, ...]
) -> list[Any]:
    import rattler

    subdirs = (CPUS[wanted.arch].conda_subdir, "noarch")
    paths = None
    if mirror not in channel.guesses:  # those are recognised by their whole list
        specs = [*wanted.specs, *(package.name for package in keep)]
        deep = wanted.with_dependencies and not wanted.in_step
        paths = sharded_repodata(channel, mirror, subdirs, specs, deep=deep)
    if paths is None:
        paths = {subdir: path for subdir in subdirs if (path := repodata(channel, mirror, subdir))}
    if not paths:
        message = redact(f"{mirror} is not a conda channel: it has no repodata.json (HTTP 404)")
        raise NotFound(message, "check channel-mirror, or conda's settings")
    try:
        name = rattler.Channel(CHANNEL)
        return [rattler.SparseRepoData(name, subdir, path) for subdir, path in paths.items()]
    except Exception as error:  # rattler's exceptions share no base class
        raise bad_list(f"{mirror}{subdirs[0]}/repodata.json", error) from None


def _holds_conda_forge(lists: list[Any]) -> bool:
    """Whether the channel lists any file that tfbuild knows to be conda-forge's."""
    from rattler import PackageName

    known = {pin for pins in shipped_pins().values() for pin in pins if pin.channel == CHANNEL}
    hashes = {pin.sha256 for pin in known}
    names = map(PackageName, sorted({pin.name for pin in known}))
    records = (record for name in names for each in lists for record in each.load_records(name))
    return any(record.sha256 and record.sha256.hex() in hashes for record in records)


def _package(record: Any, channel: Channel, mirror: str) -> Package:
    if record.sha256:
        return Package(CHANNEL, record.subdir, record.file_name, record.sha256.hex())
    url = f"{mirror}{record.subdir}/{record.file_name}"
    md5 = (record.md5 or b"").hex()
    sha256 = fetch_unpinned(url, channel.cache, channel.network, channel.connection, md5)
    return Package(CHANNEL, record.subdir, record.file_name, sha256)


def _is_unsolvable(error: Exception) -> bool:
    return any(word in type(error).__name__ for word in ("Solver", "MatchSpec", "Lookup", "Name"))


def _hint(wanted: PackageSet, lists: list[Any], newest: str) -> str:
    if wanted.label.role in CHOSEN_ROLES:
        newer = [glibc for glibc in GLIBCS if version_tuple(glibc) > version_tuple(wanted.glibc)]
        for glibc in newer:
            try:
                _solve_conda(replace(wanted, glibc=glibc), lists, (), newest)
            except Exception:  # rattler's exceptions share no base class
                continue
            return f'{CHANNEL} has these from glibc {glibc} on; set `glibc = "{glibc}"`'
    return f"check that {CHANNEL} has this name and version for {CPUS[wanted.arch].conda_subdir}"


def _solve_avoiding(
    wanted: PackageSet, lists: list[Any], keep: tuple[Package, ...], newest: str
) -> list[Any]:
    from rattler.exceptions import SolverError

    records = _solve_conda(wanted, lists, keep, newest)
    versions = {record.name.normalized: record.version for record in records}
    unwanted = (versions.keys() & wanted.avoided) - {package.name for package in keep}
    if not unwanted:
        return records
    constraints = [
        f"{name} <0.0a0" if name in unwanted else f"{name} {_series(str(version))}"
        for name, version in versions.items()
    ]
    try:
        lighter = _solve_conda(wanted, lists, keep, newest, constraints)
    except SolverError:
        return records
    older = [
        f"{each.name.normalized} {each.version}"
        for each in lighter
        if each.version < versions.get(each.name.normalized, each.version)
    ]
    if older:
        names = ", ".join(sorted(unwanted))
        events.note(f"chose {abbreviate(older)} to do without {names}; list {names} for the newest")
    return lighter


def _series(version: str) -> str:
    """A spec for the releases that differ only in their third number."""
    numbers = version.split(".")
    return ".".join([*numbers[:2], "*"]) if len(numbers) > 2 else f"=={version}"


def _solve_conda(
    wanted: PackageSet,
    lists: list[Any],
    keep: tuple[Package, ...],
    newest: str,
    constraints: Sequence[str] = (),
) -> list[Any]:
    import asyncio

    import rattler

    def matching(specs: list[str]) -> list[Any]:
        parsed = list(map(rattler.MatchSpec, specs))
        return [record for each in lists for record in each.load_matching_records(parsed)]

    if wanted.in_step:
        return _newest_in_step(wanted, matching)
    if not wanted.with_dependencies:
        return [_newest(spec, matching([spec])) for spec in wanted.specs]
    kept = {(package.subdir, package.file) for package in keep}
    candidates = matching(sorted({package.name for package in keep}))
    machine = {"__glibc": wanted.glibc, "__linux": "4.18", "__unix": "0"}
    solving = rattler.solve_with_sparse_repodata(
        list(wanted.specs),
        lists,
        constraints=constraints,
        locked_packages=[
            candidate for candidate in candidates if (candidate.subdir, candidate.file_name) in kept
        ],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in machine.items()
        ],
        exclude_newer=datetime.fromisoformat(newest) if newest else None,
        timeout=_TIME_LIMIT,
    )
    return asyncio.run(solving)


def _newest(spec: str, records: list[Any]) -> Any:
    if not records:
        raise LookupError(f"nothing matches {spec}")
    return max(records, key=lambda record: (record.version, record.build_number))


def _newest_in_step(wanted: PackageSet, matching: Callable[[list[str]], list[Any]]) -> list[Any]:
    def common_versions(specs: Sequence[str]) -> list[Any]:
        versions = ({record.version for record in matching([spec])} for spec in specs)
        return sorted(set.intersection(*versions))

    names = [spec.split()[0] for spec in wanted.specs]
    fitting = common_versions(wanted.specs)
    if not fitting:
        available = ", ".join(map(str, common_versions(names))) or "no version"
        raise UsageError(
            f"{CHANNEL} has no {wanted.name}", f"of {' with '.join(names)} it has {available}"
        )
    return [_newest(name, matching([f"{name} =={fitting[-1]}"])) for name in names]


def _solve_wheels(wanted: PackageSet, cache: Cache, network: Network) -> tuple[Package, ...]:
    with cache.scratch() as folder:
        (folder / "in.txt").write_text("\n".join(wanted.specs))
        arguments = ["compile", "in.txt", "--format=pylock.toml", "--python", sys.executable]
        arguments.append(uv.platform_option(manylinux(wanted.arch, wanted.glibc)))
        text = uv.pip(
            arguments, cache=cache, network=network, cwd=folder, what=f"solve {wanted.name}"
        )
    packages = []
    for entry in tomllib.loads(text)["packages"]:
        wheel = entry["wheels"][0]  # uv may take nothing else
        url = wheel.get("url") or as_url(wheel["path"], folder)
        name = wheel.get("name") or file_name(url)
        hashes = wheel.get("hashes", {})
        if wanted.arch in name:  # the rest only name the others
            sha256 = hashes.get("sha256") or fetch_unpinned(
                url, cache, network, python.connection(), hashes.get("md5", "")
            )
            packages.append(Package(PYPI, wanted.arch, name, sha256))
    return tuple(packages)
