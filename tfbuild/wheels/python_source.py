"""What a Python file is sure to do, as far as its syntax tells."""

import ast
import warnings
from collections.abc import Iterator

_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError", "PackageNotFoundError"}
_CATCHES_ALL = {"Exception", "BaseException", "DistributionNotFound"}


def parse(source: bytes) -> ast.Module:
    """An empty module for what this Python cannot parse, such as a template or newer syntax."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def has_code(source: bytes) -> bool:
    """Whether it has more than comments and a docstring."""
    return not all(isinstance(statement, ast.Expr) for statement in parse(source).body)


def unguarded_nodes(module: ast.Module, *, in_branches: bool) -> Iterator[ast.AST]:
    """Those whose ImportError nothing would catch. Only `in_branches` are those under an `if`."""
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.Try) and any(
            map(_catches, (handler.type for handler in node.handlers))
        ):
            pending += [*node.finalbody, *(node.handlers + node.orelse if in_branches else ())]
        elif isinstance(node, ast.With) and "suppress" in ast.unparse(node.items[0]):
            continue
        elif in_branches or not isinstance(node, ast.If | ast.Match):
            pending += ast.iter_child_nodes(node)


def _catches(kinds: ast.expr | None) -> bool:
    if kinds is None:
        return True
    names = {getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(kinds)}
    return not names.isdisjoint(_CATCHES_IMPORTS | _CATCHES_ALL)


def required_imports(source: bytes, package: str) -> Iterator[str]:
    """The absolute names that a module of `package` imports with no condition and no fallback."""
    for node in unguarded_nodes(parse(source), in_branches=False):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) - node.level + 1] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
