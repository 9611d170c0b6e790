"""Digests of the code that makes a layer, so that an edit remakes that layer and no other.

Comments, docstrings, layout, the order of imports and a module's place do not count.
"""

import ast
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tfbuild
from tfbuild.util.digests import digest

_TOP = Path(tfbuild.__file__).parents[1]
# These fetch, store, run and report. They decide nothing of a layer's content.
_PLUMBING = {"cache", "client_settings", "disk", "errors", "events", "network", "process", "uv"}


@dataclass(frozen=True)
class _Import:
    module: str
    name: str  # empty if the module itself is imported
    bound_as: str


@dataclass(frozen=True)
class _Module:
    code_digest: str  # of all but its imports
    imports: tuple[_Import, ...]


@cache
def module_digest(name: str) -> str:
    """Covers a module of tfbuild and all that it imports from tfbuild, directly or not."""
    digests = {}
    pending = [name]
    while pending:
        current = pending.pop()
        if current not in digests:
            module = _read(current)
            bindings = {_binding(item) for item in module.imports}
            digests[current] = digest(module.code_digest, sorted(bindings))
            pending += (item.module for item in module.imports if _is_covered(item.module))
    return digest(digests[name], sorted(digests.values()))


def _binding(item: _Import) -> tuple[str, str, str]:
    """What an import binds, with a module of tfbuild known by its code and not by its place."""
    source = item.module
    if _is_covered(source):
        source = _read(source).code_digest
    elif source.partition(".")[0] == "tfbuild":
        source = "tfbuild"
    return item.bound_as, item.name, source


def _is_covered(module: str) -> bool:
    return module.startswith("tfbuild.") and _PLUMBING.isdisjoint(module.split("."))


def _file_of(module: str) -> Path:
    path = _TOP.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _read(name: str) -> _Module:
    imports: list[_Import] = []
    code = _plain(ast.parse(_file_of(name).read_bytes()), imports)
    return _Module(digest(code), tuple(imports))


def _plain(node: ast.AST, imports: list[_Import]) -> list[object]:
    """A syntax tree as plain data. Its imports go to `imports` instead.

    Unlike `ast.dump`, it is the same under each Python, as the fields that they add are empty.
    """
    if isinstance(node, ast.Constant):
        return [ascii(node.value)]
    plain: list[object] = [type(node).__name__]
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.Import | ast.ImportFrom):
                imports += _imports_of(child)
            elif not isinstance(child, ast.AST):
                if child is not None or isinstance(value, list):
                    plain += (field, child)
            elif not _has_no_effect(child, node):
                plain += (field, _plain(child, imports))
    return plain


def _has_no_effect(node: ast.AST, parent: ast.AST) -> bool:
    """A docstring, or an empty piece of an f-string, which only some Pythons put in the tree."""
    if isinstance(parent, ast.JoinedStr):
        return isinstance(node, ast.Constant) and not node.value
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports_of(statement: ast.Import | ast.ImportFrom) -> list[_Import]:
    found = []
    for alias in statement.names:
        bound_as = alias.asname or alias.name
        if isinstance(statement, ast.Import):
            found.append(_Import(alias.name, "", bound_as))
            continue
        module = statement.module or ""
        submodule = f"{module}.{alias.name}"
        if submodule.startswith("tfbuild.") and _file_of(submodule).is_file():
            found.append(_Import(submodule, "", bound_as))
        else:
            found.append(_Import(module, alias.name, bound_as))
    return found
