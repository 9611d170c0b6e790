"""Digests of the code that makes a layer, so that an edit remakes that layer and no other."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tfbuild
from tfbuild.digests import digest, sha256_of

_TOP = Path(tfbuild.__file__).parents[1]
# These fetch, store, run and report. They decide nothing of a layer's content.
_PLUMBING = ("cache", "client_settings", "disk", "errors", "events", "network", "process", "uv")


@cache
def module_digest(module: str) -> str:
    """Covers a module of tfbuild and all that it imports from tfbuild, directly or not."""
    found, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in found and name.split(".")[1] not in _PLUMBING:
            found.add(name)
            pending += _imports(name)
    return digest([sha256_of(_file_of(name)) for name in sorted(found)])


def _file_of(module: str) -> Path:
    path = _TOP.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _imports(module: str) -> tuple[str, ...]:
    names = _imported_names(ast.parse(_file_of(module).read_bytes()))
    return tuple(name for name in names if name.startswith("tfbuild."))


def _imported_names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if _file_of(submodule).is_file() else node.module
