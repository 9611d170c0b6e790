"""Imports each module of imports.json in a process of its own, in which nothing else is loaded."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _import(module: str, request: dict[str, Any]) -> None:
    if request["before"]:
        exec(request["before"], {})
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        # A shipped test package may need what only its tests declare. Its file must still load.
        is_foreign = (error.name or "").partition(".")[0] != module.partition(".")[0]
        if not (is_foreign and {"test", "tests", "testing"}.intersection(module.split(".")[:-1])):
            raise
        print(f"{module} is only loaded, as its package needs {error.name}")
        site = importlib.import_module("sysconfig").get_path("platlib")
        importlib.import_module("ctypes").CDLL(os.path.join(site, request["modules"][module]))
    if sys.float_info.min / 2 * 2 == 0:
        with open(os.path.join(_HERE, "flushed"), "a") as file:
            print(f"importing {module} turns on flush-to-zero for the whole process", file=file)
        if not request["may_flush"]:
            sys.exit(1)


def main() -> None:
    sys.path.remove(_HERE)
    with open(os.path.join(_HERE, "imports.json")) as file:
        request = json.load(file)
    failed = False
    for module in request["modules"]:
        child = os.fork()
        if child == 0:
            _import(module, request)
            return
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcome = f"killed by signal {-status}" if status < 0 else "failed" if status else "ok"
        print(f"import {module}: {outcome}", flush=True)
        failed |= status != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
