"""Has setuptools compile files side by side. The launcher keeps them within the run's cores."""

from __future__ import annotations

import functools
import importlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_C_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_local = threading.local()


def enable(jobs: int) -> None:
    """Patches setuptools to compile up to `jobs` files at once."""
    compiler = importlib.import_module("distutils.ccompiler").CCompiler
    runner = "call" if hasattr(compiler, "call") else "spawn"
    setattr(compiler, runner, _deferring(getattr(compiler, runner)))
    compiler.compile = _in_parallel(compiler.compile, jobs)
    command = importlib.import_module("distutils.command.build_ext").build_ext
    command.build_extensions = _extensions_in_parallel(command.build_extensions, jobs)


def _deferring(run: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(run)
    def deferred(self: Any, command: list[str], **options: Any) -> None:
        submit = getattr(_local, "submit", None)
        if submit and "-c" in command:
            submit(run, self, list(command), **options)
        else:
            run(self, command, **options)

    return deferred


def _in_parallel(compile_files: Callable[..., Any], jobs: int) -> Callable[..., Any]:
    def compile(self: Any, sources: list[str], *arguments: Any, **options: Any) -> Any:
        if len(sources) < 2 or not _is_unchanged(self) or not _have_own_objects(self, sources):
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


def _is_from_setuptools(method: Any) -> bool:
    return getattr(method, "__module__", "").startswith(("setuptools.", "distutils.", "Cython."))


def _is_unchanged(compiler: Any) -> bool:
    """A project's own way to compile a file may prepare for it, or use the object at once."""
    methods = (getattr(compiler, name, None) for name in ("_compile", "spawn", "call"))
    return all(_is_from_setuptools(method) for method in methods if method)


def _have_own_objects(compiler: Any, sources: list[str]) -> bool:
    """a.c, ./a.c and a.cpp all compile to a.o."""
    if not all(str(source).endswith(_C_SOURCES) for source in sources):
        return False
    objects = compiler.object_filenames(list(map(str, sources)), output_dir="/build/temp")
    return len(set(map(os.path.normpath, objects))) == len(sources)


def _are_independent(command: Any) -> bool:
    extensions = command.extensions
    names = [extension.name.rpartition(".")[2] for extension in extensions]
    linked = [
        str(word)
        for extension in extensions
        for word in (*extension.libraries, *extension.extra_link_args)
    ]
    needed = [str(path) for extension in extensions for path in extension.depends]
    return (
        len(extensions) > 1
        and len({extension.name for extension in extensions}) == len(extensions)
        and _is_from_setuptools(command.build_extension)
        and _is_unchanged(command.compiler)
        and getattr(command.compiler.compile, "__module__", "") == __name__
        and _have_own_objects(
            command.compiler, [s for extension in extensions for s in extension.sources]
        )
        and not any(
            type(extension).__name__ == "Library" or extension.extra_objects
            for extension in extensions
        )
        and not any(name in word for word in linked for name in names)
        and not any(word.endswith((".o", ".so")) for word in (*linked, *needed))
    )
