"""Python requirements, installed once for each set of pins."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfbuild import events, uv
from tfbuild.digests import digest
from tfbuild.errors import UsageError
from tfbuild.installing import install_wheels
from tfbuild.locks.pin import Pin, pins_key
from tfbuild.machine import Machine
from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.python_files import compile_bytecode
from tfbuild.toolchain.recipe_steps import write

_FORMAT = 2  # entries before this one were not checked against RECORD
# uv writes the second form when the interpreter's path is long or has spaces.
_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec'[^\n]*\n' '''\n|#![^\n]*/bin/python3\n")


def install(machine: Machine, target: Target, pins: Sequence[Pin], platform: Platform) -> Path:
    """A read-only prefix that holds the pinned wheels for `platform`."""
    python = machine.toolchain(target).native_python

    def make(folder: Path) -> None:
        if not pins:
            return
        base = machine.store.folder_of(python)
        with events.activity(target.id, "install requirements"):
            for index in sorted({pin.index for pin in pins}):
                group = [pin for pin in pins if pin.index == index]
                _install_group(machine, target, group, platform, base, folder)
            for script in folder.glob("bin/*"):
                _point_at_venv(script)
            compile_bytecode(base, folder, paths.REQUIREMENTS, "checked-hash")

    key = digest(_FORMAT, pins_key(pins), python.key, platform)
    return machine.cache.get("environments", key, make)


def _install_group(
    machine: Machine,
    target: Target,
    pins: list[Pin],
    platform: Platform,
    python: Path,
    folder: Path,
) -> None:
    env = {}
    if index := pins[0].index:
        urls = dict(target.settings.index)
        if index not in urls:
            message = f"{pins[0].name} is locked from the index {index}, which is not set"
            raise UsageError(message, f"pass --index {index}=URL")
        env["UV_INDEX"] = f"{index}={urls[index]}"
    with machine.cache.scratch() as scratch:
        (scratch / "pins.txt").write_text("\n".join(pin.line for pin in pins))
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
            env=env,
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
