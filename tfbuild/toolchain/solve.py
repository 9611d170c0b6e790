"""Turning a set's specs into pins."""

import asyncio
import os
import sys
import threading
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any

from tfbuild import disk, events, uv
from tfbuild.cache import Cache
from tfbuild.errors import Error, UsageError
from tfbuild.network import UNREACHABLE_HINT, Network, ca_bundle
from tfbuild.platforms import CPUS, Platform
from tfbuild.redaction import redact, register_server
from tfbuild.toolchain.packages import CHANNEL, PYPI, Package
from tfbuild.toolchain.sets import PackageSet

_one_at_a_time = threading.Lock()


def channel_url(channel: str, network: Network) -> str:
    """Where the channel is: on the user's mirror, if one is set."""
    mirror = network.channel_mirror or os.environ.get("CONDA_CHANNEL_ALIAS") or _condarc_alias()
    if mirror:
        register_server(mirror + "/")
        base = mirror.rstrip("/").removesuffix(f"/{channel}")
        return f"{base if '://' in base else Path(base).resolve().as_uri()}/{channel}"
    from rattler import Channel

    return str(Channel(channel).base_url).rstrip("/")


def _condarc_alias() -> str:
    path = Path(os.environ.get("CONDARC") or os.path.expanduser("~/.condarc"))
    if not os.path.isfile(path):
        return ""
    import yaml

    try:
        return str(yaml.safe_load(path.read_bytes()).get("channel_alias") or "")
    except (yaml.YAMLError, AttributeError):
        return ""


def solve(
    wanted: PackageSet,
    cache: Cache,
    network: Network,
    keep: tuple[Package, ...] = (),
    exclude_newer: str = "",
) -> tuple[Package, ...]:
    """The newest packages that fit, but those in `keep` where they still do."""
    with _one_at_a_time, events.activity(wanted.name, "solve"):
        if wanted.channel == PYPI:
            return _solve_wheels(wanted, cache, network)
        if bundle := ca_bundle():
            os.environ.setdefault("SSL_CERT_FILE", bundle)
        try:
            records = asyncio.run(_solve_conda(wanted, cache, network, keep, exclude_newer))
        except Exception as error:
            raise _explained(wanted, error) from None
    return tuple(sorted(map(_package, records), key=lambda package: package.name))


def _package(record: Any) -> Package:
    return Package(CHANNEL, record.subdir, record.file_name, record.sha256.hex())


def _explained(wanted: PackageSet, error: Exception) -> Error:
    # rattler's exceptions share no base class.
    message = redact(f"cannot solve {wanted.name}: {str(error).strip()}")
    if any(word in type(error).__name__ for word in ("Solver", "MatchSpec", "Lookup", "Name")):
        subdir = CPUS[wanted.arch].conda_subdir
        return UsageError(message, f"check that {CHANNEL} has this name and version for {subdir}")
    return Error(message, disk.FULL_CACHE_HINT if disk.FULL.search(message) else UNREACHABLE_HINT)


async def _solve_conda(
    wanted: PackageSet, cache: Cache, network: Network, keep: tuple[Package, ...], newest: str
) -> list[Any]:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache.root / "repodata")
    channels = [rattler.Channel(channel_url(CHANNEL, network))]
    subdirs: Any = [CPUS[wanted.arch].conda_subdir, "noarch"]

    async def matching(specs: list[str]) -> list[Any]:
        found = await gateway.query(channels, subdirs, specs, recursive=False)
        return [record for records in found for record in records]

    if not wanted.with_dependencies:
        return [_newest(spec, await matching([spec])) for spec in wanted.specs]
    candidates = await matching([package.name for package in keep]) if keep else []
    machine = {"__glibc": wanted.glibc, "__linux": "4.18", "__unix": "0"}
    return await rattler.solve(
        channels,
        list(wanted.specs),
        gateway=gateway,
        platforms=subdirs,
        locked_packages=[
            record for record in candidates if record.sha256 and _package(record) in keep
        ],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in machine.items()
        ],
        exclude_newer=datetime.fromisoformat(newest) if newest else None,
    )


def _newest(spec: str, records: list[Any]) -> Any:
    if not records:
        raise LookupError(f"nothing matches {spec}")
    return max(records, key=lambda record: (record.version, record.build_number))


def _solve_wheels(wanted: PackageSet, cache: Cache, network: Network) -> tuple[Package, ...]:
    from packaging.pylock import Pylock

    with cache.scratch() as folder:
        (folder / "in.txt").write_text("\n".join(wanted.specs))
        platform = uv.platform_option(Platform(wanted.arch, wanted.glibc))
        arguments = [
            "compile",
            "in.txt",
            "--format=pylock.toml",
            platform,
            "--python",
            sys.executable,
        ]
        text = uv.pip(
            arguments, cache=cache, network=network, cwd=folder, what=f"solve {wanted.name}"
        )
    packages = []
    for entry in Pylock.from_dict(tomllib.loads(text)).packages:
        assert entry.wheels  # uv may take nothing else
        wheel = entry.wheels[0]
        if wanted.arch in wheel.filename:  # the rest only name the others
            packages.append(Package(PYPI, wanted.arch, wheel.filename, wheel.hashes["sha256"]))
    return tuple(packages)
