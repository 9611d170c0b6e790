"""Python requirements, installed once per set of pins and linked into each step's venv."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfbuild import events, uv
from tfbuild.backend.session import Session
from tfbuild.digests import digest
from tfbuild.errors import UsageError
from tfbuild.installing import install_wheels
from tfbuild.plan import Target
from tfbuild.platforms import Platform, Python
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipes.common import write
from tfbuild.toolchain.recipes.python import compile_bytecode

INTERPRETER = f"{paths.VENV}/bin/python"
_FORMAT = 2  # entries before this one were not checked against RECORD
# uv writes the second form when the interpreter's path is long or has spaces.
_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec'[^\n]*\n' '''\n|#![^\n]*/bin/python3\n")


@dataclass(frozen=True)
class Pin:
    name: str
    version: str  # or "@ URL"
    hashes: tuple[str, ...]
    index: str = ""  # by name; empty for the default one
    marker: str = ""
    via: tuple[str, ...] = ()

    @property
    def requirement(self) -> str:
        return (
            f"{self.name} {self.version}"
            if self.version[0] == "@"
            else f"{self.name}=={self.version}"
        )

    @property
    def line(self) -> str:
        return " ".join([self.requirement, *(f"--hash={each}" for each in self.hashes)])


def pins_key(pins: Sequence[Pin]) -> str:
    return digest([pin.line for pin in pins])


def install(session: Session, target: Target, pins: Sequence[Pin], platform: Platform) -> Path:
    """A read-only prefix that holds the pinned wheels for `platform`."""
    python = session.toolchain(target).native_python

    def make(folder: Path) -> None:
        if not pins:
            return
        base = session.store.folder_of(python)
        with events.activity(target.id, "install requirements"):
            for index in sorted({pin.index for pin in pins}):
                group = [pin for pin in pins if pin.index == index]
                _install_group(session, target, group, platform, base, folder)
            for script in folder.glob("bin/*"):
                _point_at_venv(script)
            compile_bytecode(base, folder, paths.REQUIREMENTS, "checked-hash")

    key = digest(_FORMAT, pins_key(pins), python.key, platform)
    return session.cache.get("environments", key, make)


def _install_group(
    session: Session,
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
    with session.cache.scratch() as scratch:
        (scratch / "pins.txt").write_text("\n".join(pin.line for pin in pins))
        arguments: list[str | Path] = ["-r", "pins.txt", "--python", python / "bin/python3"]
        arguments.append(uv.platform_option(platform))
        what = f"install requirements for Python {target.python.name} on {platform.tag}"
        install_wheels(
            arguments,
            ("--prefix", folder),
            cache=session.cache,
            network=session.network,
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
                script, f"#!{INTERPRETER}\n".encode() + script.read_bytes()[shebang.end() :], 0o755
            )


def make_venv(folder: Path, python: Python, base: str) -> None:
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / python.site_packages).mkdir(parents=True, exist_ok=True)
    (folder / "pyvenv.cfg").write_text(f"home = {base}/bin\ninclude-system-site-packages = false\n")
    for name in {"python", "python3", f"python{python.version}", f"python{python.name}"}:
        (folder / "bin" / name).symlink_to(f"{base}/bin/python3")


def link_into(venv: Path, prefix: Path, mounted_at: str) -> None:
    """Links whole folders where it can. What the venv already has, it keeps."""
    for entry in os.scandir(prefix):
        inner = venv / entry.name
        if not os.path.lexists(inner):
            inner.symlink_to(f"{mounted_at}/{entry.name}")
        elif entry.is_dir() and inner.is_dir() and not inner.is_symlink():
            link_into(inner, Path(entry), f"{mounted_at}/{entry.name}")
