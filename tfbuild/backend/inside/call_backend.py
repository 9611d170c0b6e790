"""Calls a PEP 517 backend as request.json says, without the usual sources of nondeterminism."""

from __future__ import annotations

import importlib
import itertools
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


class _SortedScan:
    def __init__(self, scan: Any) -> None:
        with scan:
            self._entries = iter(sorted(scan, key=lambda entry: entry.name))

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _SortedScan:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class _Wrapper:
    """Like the built-in that it wraps, it does not become a method when a class holds it."""

    def __init__(self, function: Any, finish: Any) -> None:
        self._function = function
        self._finish = finish

    def __call__(self, path: Any = None) -> Any:
        return self._finish(self._function(path))


def _make_deterministic() -> None:
    """Temporary names end up in binaries, and a folder's order in the order of linking."""
    patched: Any = os
    patched.listdir = _Wrapper(os.listdir, sorted)
    patched.scandir = _Wrapper(os.scandir, _SortedScan)
    os.supports_fd.update((os.listdir, os.scandir))
    # tempfile has no public way to choose names. The tests check this on every pinned Python.
    tempfile._name_sequence = map("{:08d}".format, itertools.count())  # type: ignore[attr-defined]


def _load(request: dict[str, Any]) -> Any:
    sys.path[:0] = [os.path.abspath(folder) for folder in request["backend_path"]]
    module, _, attributes = request["backend"].partition(":")
    backend = importlib.import_module(module.strip())
    for name in filter(None, attributes.strip().split(".")):
        backend = getattr(backend, name)
    return backend


def _requirements(backend: Any, request: dict[str, Any]) -> list[str]:
    """Asks in a forked process: the import is paid once, and the build starts clean."""
    kind = "sdist" if request["hook"] == "build_sdist" else "wheel"
    ask = getattr(backend, f"get_requires_for_build_{kind}", None)
    if ask is None:
        return []
    answer = os.path.join(_HERE, "requires.json")
    child = os.fork()
    if child == 0:
        status = 1
        try:
            required = list(ask(request["config_settings"]))
            with open(answer, "w") as file:
                json.dump(required, file)
            status = 0
        except SystemExit as stop:
            print(stop, file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    if os.waitpid(child, 0)[1]:
        sys.exit(1)
    with open(answer) as file:
        return list(json.load(file))


def main() -> None:
    import failed_extensions  # type: ignore[import-not-found]
    import parallel  # type: ignore[import-not-found]
    import watch_reads  # type: ignore[import-not-found]

    sys.path.remove(_HERE)
    with open(os.path.join(_HERE, "request.json")) as file:
        request = json.load(file)
    tempfile.gettempdir()
    _make_deterministic()
    if request["watch"]:
        watch_reads.record_in(os.path.join(_HERE, "accesses"))
    backend = _load(request)
    required = _requirements(backend, request)
    if not set(required) <= set(request["met"]):
        with open(os.path.join(_HERE, "unmet.json"), "w") as file:
            json.dump(required, file)
    elif request["hook"]:
        if "setuptools" in sys.modules:
            failed_extensions.record_in(os.path.join(_HERE, "failed-extensions"))
            if request["jobs"] > 1:
                parallel.enable(request["jobs"])
        # Only the metadata hook is optional, and a wheel holds the metadata too.
        hook = getattr(backend, request["hook"], None) or backend.build_wheel
        hook(request["output"], config_settings=request["config_settings"])


if __name__ == "__main__":
    main()
