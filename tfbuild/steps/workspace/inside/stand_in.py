"""Stands in for pip, uv, yum and their like. It installs nothing, and writes down what was asked.

tfbuild then adds that to the root, and starts the step again. Usage: stand_in.py NAME [ARGUMENT...]
"""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import json
import os
import runpy
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any

_ASKED = "/run/tfbuild/asked"
_INDEX_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_SYSTEM_OPTIONS = ("-o", "-t", "-x", "-c", "-d", "-e", "--enablerepo", "--disablerepo", "--setopt")
_SYSTEM_INSTALLS = ("install", "reinstall", "groupinstall", "localinstall", "builddep", "build-dep")
_APK_OPTIONS = ("-t", "--virtual", "-X", "--repository", "-p", "--root", "--arch", "--cache-dir")
_PROJECT_FOLDERS = ("/project/", "/repository/")


def _write_down(**entry: Any) -> None:
    entry |= {"call": shlex.join(sys.argv[1:]), "scripts": list(_calling_scripts())}
    with open(_ASKED, "a") as file:
        file.write(json.dumps(entry) + "\n")


def _calling_scripts() -> Iterator[str]:
    """The files on the command lines of this process's ancestors."""
    pid = os.getppid()
    with contextlib.suppress(OSError):
        while pid > 1:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = os.fsdecode(file.read()).split("\0")[1:3]
            for folder in (f"/proc/{pid}/cwd", "/project"):
                paths = (os.path.realpath(os.path.join(folder, word)) for word in words)
                yield from filter(os.path.isfile, paths)
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b") ")[2].split()[1])


def _refuse(cause: str) -> None:
    _write_down(refused=cause)
    sys.exit(f"tfbuild: {cause}")


def _read(path: str) -> str:
    import pip_arguments  # type: ignore[import-not-found]

    with open(path, "rb") as file:
        data = file.read()
    return data.decode(pip_arguments.encoding_of_requirements(data)).replace("\r\n", "\n")


def _real_pip(arguments: list[str]) -> None:
    """Python's own copy, for all that needs no index."""
    (wheel,) = glob.glob(f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled/pip-*.whl")
    sys.path.insert(0, wheel)
    sys.argv = ["pip", "--disable-pip-version-check", *arguments]
    runpy.run_module("pip", run_name="__main__")


def _pip(arguments: list[str]) -> None:
    import pip_arguments

    command = next((word for word in arguments if not word.startswith("-")), "")
    if command == "uninstall":
        return _write_down(ignored="a pinned package cannot be taken out of one step")
    if command not in ("install", "sync") or "--no-index" in arguments:
        return _real_pip(arguments)
    words = list(arguments)
    words.remove(command)
    if command == "sync":
        words = [word if word.startswith("-") else f"-r{word}" for word in words]
    for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
        words += [f"-c{each}" for each in os.environ.get(name, "").split() if os.path.isfile(each)]
    try:
        install = pip_arguments.parse(words, os.getcwd(), _read)
    except ValueError as error:
        return _refuse(str(error))
    # A wheel, or what the hook has unpacked, is here already. pip itself can install that.
    at_hand = [path for path in install.paths if not _is_project_folder(path)]
    install.paths = [path for path in install.paths if path not in at_hand]
    exported = {name: os.environ[name] for name in _INDEX_VARIABLES if os.environ.get(name)}
    _write_down(pip=dataclasses.asdict(install), exported=exported)
    if at_hand:
        options = [
            "--no-index",
            "--no-build-isolation",
            *(["--no-deps"] if install.no_deps else []),
        ]
        _real_pip(["install", *options, *at_hand])
    return None


def _is_project_folder(path: str) -> bool:
    folder = path.partition("[")[0]
    return os.path.isdir(folder) and f"{folder}/".startswith(_PROJECT_FOLDERS)


def _uv(arguments: list[str]) -> None:
    if arguments[:1] == ["pip"] or arguments[:2] == ["tool", "install"]:
        _pip(arguments[1:])
    elif os.path.exists(real := f"{sys.prefix}/bin/uv"):
        os.execv(real, [real, *arguments])
    else:
        _refuse("of uv's commands only `uv pip` and `uv tool install` work without a network")


def _pipx(arguments: list[str]) -> None:
    if arguments[:1] == ["install"]:
        _pip(arguments)
    elif arguments[:1] not in (["upgrade"], ["ensurepath"]):
        _refuse("of pipx's commands only `pipx install` works without a network")


def _system(arguments: list[str]) -> None:
    """All but an install succeeds, and does nothing."""
    before = ["", *arguments]
    words = [word for word, last in zip(arguments, before) if last not in _SYSTEM_OPTIONS]
    words = [word for word in words if not word.startswith("-") and word not in ("group", "module")]
    if words and words[0] in _SYSTEM_INSTALLS:
        _write_down(packages=words[1:])


def _apk(arguments: list[str]) -> None:
    """All but `add` succeeds, and does nothing."""
    before = ["", *arguments]
    words = [word for word, last in zip(arguments, before) if last not in _APK_OPTIONS]
    words = [word for word in words if not word.startswith("-")]
    if words[:1] == ["add"]:
        _write_down(packages=words[1:])


def main() -> None:
    sys.path.insert(0, os.path.dirname(__file__))
    name, *arguments = sys.argv[1:]
    if name == "manylinux-install-clang":
        _write_down(packages=["clang"])
    else:
        known = {"pip": _pip, "pip3": _pip, "uv": _uv, "pipx": _pipx, "apk": _apk}
        known.get(name, _system)(arguments)


if __name__ == "__main__":
    main()
