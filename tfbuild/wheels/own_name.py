"""Finding code that asks importlib.metadata about a name which its wheel no longer has."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.errors import abbreviate
from tfbuild.util.trees import walk
from tfbuild.wheels import layout, python_source
from tfbuild.wheels.findings import Finding, error, warning

_LIBRARY = re.compile(r"importlib[._]metadata|pkg_resources")
_LOOKUPS = ("version", "distribution", "metadata", "requires", "files", "get_distribution")


def check_lookups(tree: Path, old: str, new: str, remedy: str) -> Iterator[Finding]:
    """`remedy` is the setting that keeps the old name."""
    failing = []
    guarded = []
    for member in sorted(name for name in walk(tree) if name.endswith(".py")):
        source = (tree / member).read_bytes()
        if b"importlib" not in source and b"pkg_resources" not in source:
            continue
        module = python_source.parse(source)
        unguarded = python_source.unguarded_nodes(module, in_branches=True)
        if _looks_up(old, module, unguarded, member) and not layout.is_for_tests(member):
            failing.append(member)
        elif _looks_up(old, module, ast.walk(module), member):
            guarded.append(member)
    hint = f"find the name with importlib.metadata.packages_distributions(), or {remedy}"
    for report, members in ((error, failing), (warning, guarded)):
        if members:
            message = f"{abbreviate(members)} looks up {old} in importlib.metadata"
            yield report("metadata", f"{message}, but the wheel is {new}", hint)


def _looks_up(name: str, module: ast.Module, nodes: Iterable[ast.AST], member: str) -> bool:
    imported = _imported_names(module)
    constants = _string_constants(module, member)
    for node in nodes:
        if not (isinstance(node, ast.Call) and node.args):
            continue
        first, dot, rest = ast.unparse(node.func).partition(".")
        function = imported.get(first, first) + dot + rest
        if _LIBRARY.match(function) and function.rpartition(".")[2] in _LOOKUPS:
            argument = node.args[0]
            given = getattr(argument, "value", constants.get(ast.unparse(argument)))
            if isinstance(given, str) and canonicalize_name(given) == name:
                return True
    return False


def _imported_names(module: ast.Module) -> dict[str, str]:
    """The full name of all that is imported under a shorter one."""
    names: dict[str, str] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom):
            names |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            names |= {name.asname: name.name for name in node.names if name.asname}
    return names


def _string_constants(module: ast.Module, member: str) -> dict[str, object]:
    """The module's variables that hold a literal, with the two that Python sets."""
    parts = layout.installed_path(member).removesuffix(".py").split("/")
    constants: dict[str, object] = {
        "__name__": ".".join(parts).removesuffix(".__init__"),
        "__package__": ".".join(parts[:-1]),
    }
    for node in module.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            constants[ast.unparse(node.targets[0])] = node.value.value
    return constants
