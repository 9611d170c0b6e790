"""Imports each name of imports.json in a process of its own, in which nothing else is loaded.

What is no outright failure goes to the file `notes`, a line of JSON for each.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _note(kind: str, name: str, **details: str) -> None:
    with open(os.path.join(_HERE, "notes"), "a") as file:
        print(json.dumps({"kind": kind, "name": name, **details}), file=file)


def _missing_package(error: BaseException, request: dict[str, Any]) -> str:
    """The Python package outside the wheel for lack of which the import failed; empty if none."""
    # NumPy's C API prints the first error, and then raises one of its own.
    for each in (error, error.__cause__, error.__context__, getattr(sys, "last_value", None)):
        if isinstance(each, ModuleNotFoundError) and each.name:
            name = each.name
            break
    else:
        capsule = 'PyCapsule_Import could not import module "'
        name = str(error).partition(capsule)[2].rstrip('"')
    top = name.partition(".")[0]
    is_absent = top and top not in request["own"] and top not in sys.modules
    return (
        top
        if is_absent and importlib.import_module("importlib.util").find_spec(top) is None
        else ""
    )


def _first_not_imported(module: str) -> str:
    """The module, or the outermost of its packages that failed."""
    parts = module.split(".")
    names = (".".join(parts[: end + 1]) for end in range(len(parts)))
    return next((name for name in names if name not in sys.modules), module)


def _load(name: str) -> None:
    """A command's entry point is named module:function."""
    module, is_command, attributes = name.partition(":")
    try:
        found = importlib.import_module(module)
    except SystemExit:
        if is_command:  # it began its work when it was imported
            return
        raise
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)


def _import(name: str, request: dict[str, Any], first: str) -> None:
    is_gil_enabled = getattr(sys, "_is_gil_enabled", lambda: True)
    had_gil = is_gil_enabled()
    if request["before"]:
        exec(request["before"], {})
    if first:
        importlib.import_module(first)
    try:
        _load(name)
    except ImportError as error:
        package = _missing_package(error, request)
        if not package:
            raise
        if file := request["names"][name]:
            site = importlib.import_module("sysconfig").get_path("platlib")
            importlib.import_module("ctypes").CDLL(os.path.join(site, file))
        print(f"{name} needs {package}, which is not installed")
        _note("lacking", name, package=package, failed=_first_not_imported(name.partition(":")[0]))
    if is_gil_enabled() and not had_gil:
        _note("gil", name)
    if sys.float_info.min / 2 * 2 == 0:
        _note("flushed", name)


def _outcome(status: int) -> str:
    if status < 0:
        return f"killed by signal {-status}"
    return "failed" if status else "ok"


def _modules_underway(error: BaseException, module: str, own: list[str]) -> Iterator[str]:
    """The wheel's Python modules that `module` was importing, and that may import it in turn."""
    for frame, _ in importlib.import_module("traceback").walk_tb(error.__traceback__):
        name = frame.f_globals.get("__name__", "")
        is_own = frame.f_code.co_name == "<module>" and name.partition(".")[0] in own
        if is_own and not f"{module}.".startswith(f"{name}."):
            yield name


def _attempt(module: str, request: dict[str, Any], first: str = "") -> tuple[int, list[str]]:
    """The status of a child that imports it, and the modules that were underway if it raised."""
    with open(os.path.join(_HERE, "underway"), "w+", encoding="utf-8") as file:
        child = os.fork()
        if child == 0:
            try:
                _import(module, request, first)
            except (ImportError, AttributeError) as error:
                print(*_modules_underway(error, module, request["own"]), file=file, flush=True)
                raise
            sys.exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        file.seek(0)
        return status, file.read().split()


def _status_of(module: str, request: dict[str, Any]) -> int:
    """A module in a cycle of imports may work only when another one enters that cycle."""
    status, underway = _attempt(module, request)
    for first in underway:
        print(f"trying {module} again, after {first}", flush=True)
        if _attempt(module, request, first)[0] == 0:
            return 0
    return status


def main() -> None:
    sys.path.remove(_HERE)
    with open(os.path.join(_HERE, "imports.json")) as file:
        request = json.load(file)
    failed = False
    for name in request["names"]:
        status = _status_of(name, request)
        print(f"import {name}: {_outcome(status)}", flush=True)
        failed |= status != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
