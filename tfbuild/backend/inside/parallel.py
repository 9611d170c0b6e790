"""Has setuptools compile files side by side. The launcher keeps them within the run's cores."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_C_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_local = threading.local()


def enable(jobs: int) -> None:
    compiler = importlib.import_module("distutils.ccompiler").CCompiler
    # Only finished command lines are deferred, so a project's own compiler tweaks stay in order.
    runner = "call" if hasattr(compiler, "call") else "spawn"
    setattr(compiler, runner, _deferring(getattr(compiler, runner)))
    compiler.compile = _in_parallel(compiler.compile, jobs)
    command = importlib.import_module("distutils.command.build_ext").build_ext
    command.build_extensions = _extensions_in_parallel(command.build_extensions, jobs)


def _deferring(run: Callable[..., None]) -> Callable[..., None]:
    def deferred(self: Any, command: list[str], **options: Any) -> None:
        submit = getattr(_local, "submit", None)
        if submit and "-c" in command:
            submit(run, self, list(command), **options)
        else:
            run(self, command, **options)

    return deferred


def _in_parallel(compile_files: Callable[..., Any], jobs: int) -> Callable[..., Any]:
    def compile(self: Any, sources: list[str], *arguments: Any, **options: Any) -> Any:
        if len(sources) < 2 or not all(
            str(each).endswith((*_C_SOURCES, ".cu")) for each in sources
        ):
            return compile_files(self, sources, *arguments, **options)
        futures = []
        # Twice the cores, as some of these only wait for another Python's build.
        with ThreadPoolExecutor(2 * jobs) as pool:
            _local.submit = lambda *call, **named: futures.append(pool.submit(*call, **named))
            try:
                objects = compile_files(self, sources, *arguments, **options)
            finally:
                _local.submit = None
            for future in futures:
                if failure := future.exception():
                    pool.shutdown(cancel_futures=True)
                    raise importlib.import_module("distutils.errors").CompileError(failure)
        return objects

    return compile


def _extensions_in_parallel(build: Callable[[Any], None], jobs: int) -> Callable[[Any], None]:
    def build_extensions(self: Any) -> None:
        if not self.parallel and _are_independent(self):
            self.parallel = jobs
        build(self)

    return build_extensions


def _are_independent(command: Any) -> bool:
    extensions = command.extensions
    sources = [str(source) for extension in extensions for source in extension.sources]
    names = {extension.name.rpartition(".")[2] for extension in extensions}
    builder = getattr(command.build_extension, "__module__", "")
    return (
        len(extensions) > 1
        and builder.startswith(("setuptools.", "distutils.", "Cython."))
        and len(set(sources)) == len(sources)
        and all(source.endswith(_C_SOURCES) for source in sources)
        and not any(type(each).__name__ == "Library" or each.extra_objects for each in extensions)
        and not any(
            name in library for each in extensions for library in each.libraries for name in names
        )
    )
