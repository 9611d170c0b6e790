"""Python requirements, installed once for each set of pins."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from tfbuild import uv
from tfbuild.client_settings.model import Index
from tfbuild.engines.machine import Machine
from tfbuild.locks.pin import FIND_LINKS, Pin, pins_key
from tfbuild.locks.sources import Sources
from tfbuild.network import logins
from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.resolve.python.listings import require_find_links
from tfbuild.toolchain import paths
from tfbuild.toolchain.python_files import compile_bytecode
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of
from tfbuild.wheels.installing import install_wheels
from tfbuild.wheels.wheel import parse_name

_FORMAT = 2  # entries before this one were not checked against RECORD
# uv writes the second form when the interpreter's path is long or has spaces.
_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec'[^\n]*\n' '''\n|#![^\n]*/bin/python3\n")


def install(
    machine: Machine,
    target: Target,
    pins: Sequence[Pin],
    platform: Platform,
    sources: Sources,
    wheels: Sequence[Path] = (),
) -> Path:
    """A read-only prefix that holds the pinned wheels for `platform`, and these other `wheels`."""
    python = machine.toolchains.of(target).native_python
    built = {wheel: sha256_of(wheel) for wheel in wheels}

    def make(folder: Path) -> None:
        if not pins and not built:
            return
        base = machine.store.folder_of(python)
        add = partial(_install_group, machine, target, platform, base, folder)
        with events.activity(target.id, "install requirements"):
            for index in sorted({pin.index for pin in pins}):
                group = [pin for pin in pins if pin.index == index]
                if index == FIND_LINKS:
                    require_find_links(group[0], sources)
                    add(group, [], sources.find_links)
                else:
                    add(group, sources.indexes_of(group[0], machine.network), [])
            if built:
                with machine.cache.scratch() as links:
                    add(_link_wheels(built, links), [], [links.as_uri()])
            for script in folder.glob("bin/*"):
                _point_at_venv(script)
            compile_bytecode(base, folder, paths.REQUIREMENTS, "checked-hash")

    key = digest(_FORMAT, pins_key(pins), list(built.values()), python.key, platform)
    return machine.cache.get("environments", key, make)


def _link_wheels(wheels: Mapping[Path, str], folder: Path) -> list[Pin]:
    """Installed by name, they get no record of a path on this machine."""
    pins = []
    for wheel, sha256 in wheels.items():
        (folder / wheel.name).symlink_to(wheel)
        name = parse_name(wheel.name)
        pins.append(Pin(name.distribution, name.version, (f"sha256:{sha256}",)))
    return pins


def _install_group(
    machine: Machine,
    target: Target,
    platform: Platform,
    python: Path,
    folder: Path,
    pins: Sequence[Pin],
    indexes: Sequence[Index],
    find_links: Sequence[str],
) -> None:
    with machine.cache.scratch() as scratch:
        lines = [f"--find-links {logins.with_login(url)}" for url in find_links]
        (scratch / "pins.txt").write_text("\n".join(lines + [pin.line for pin in pins]))
        arguments: list[str | Path] = ["-r", "pins.txt", "--python", python / "bin/python3"]
        arguments.append(uv.platform_option(platform))
        what = f"install requirements for Python {target.python.name} on {platform.tag}"
        install_wheels(
            arguments,
            ("--prefix", folder),
            cache=machine.cache,
            network=machine.network,
            cwd=scratch,
            what=what,
            indexes=indexes,
        )


def _point_at_venv(script: Path) -> None:
    if script.is_file():
        with script.open("rb") as file:
            shebang = _SHEBANG.match(file.read(8192))
        if shebang:
            write(
                script,
                f"#!{paths.INTERPRETER}\n".encode() + script.read_bytes()[shebang.end() :],
                0o755,
            )
