"""Loads an installed wheel's libraries, imports its modules, and writes down how each went."""

import ctypes
import importlib
import json
import os
import signal
import sys

LONGEST_SECONDS = 120  # an import may wait for ever


def main(request_path: str, outcomes_path: str) -> None:
    signal.alarm(LONGEST_SECONDS)
    with open(request_path) as file:
        request = json.load(file)
    with open(outcomes_path, "w", buffering=1) as outcomes:
        for library in request["libraries"]:
            ctypes.CDLL(library, os.RTLD_NOW)
        print("loaded", file=outcomes)
        for name in request["modules"]:
            try:
                importlib.import_module(name)
            except BaseException as error:
                print(name, type(error).__name__, getattr(error, "name", None), file=outcomes)
        print("finished", file=outcomes)
    os._exit(0)  # without waiting for the threads of any module


if __name__ == "__main__":
    main(*sys.argv[1:])
