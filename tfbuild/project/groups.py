"""Dependency groups (PEP 735)."""

from collections.abc import Mapping
from typing import Any

from packaging.dependency_groups import DependencyGroupInclude, DependencyGroupResolver
from packaging.utils import canonicalize_name

from tfbuild.errors import UsageError, nearest
from tfbuild.settings.requirements_in import MAX_LINES
from tfbuild.util.text import MAX_NESTING


def resolve_group(groups: Mapping[str, Any], name: str) -> list[str]:
    """The group's requirements, with its includes expanded. `groups` has normalized names."""
    try:
        resolver = DependencyGroupResolver(groups)
        _check_includes(resolver, name)
        return [str(requirement) for requirement in resolver.resolve(name)]
    except ExceptionGroup as errors:
        message = f"dependency group {name}: {errors.exceptions[0]}"
        raise UsageError(message, "correct it in [dependency-groups]") from None


def _check_includes(resolver: DependencyGroupResolver, name: str) -> None:
    """packaging has no limits, and thirty groups that include each other twice fill the memory."""
    pending: list[tuple[str, ...]] = [(canonicalize_name(name),)]
    total = 0
    while pending:
        *outer, group = pending.pop()
        if group in outer:
            raise UsageError(f"dependency group {group} includes itself", "break the cycle")
        if group not in resolver.dependency_groups:
            hint = nearest(group, resolver.dependency_groups) or "add it to [dependency-groups]"
            raise UsageError(f"there is no dependency group {group}", hint)
        entries = resolver.lookup(group)
        total += len(entries)
        if total > MAX_LINES or len(outer) > MAX_NESTING:
            limits = f"{MAX_LINES:,} entries, or {MAX_NESTING} groups within each other"
            message = f"dependency group {name} is over the limit of {limits}"
            raise UsageError(message, "include each group once")
        for entry in entries:
            if isinstance(entry, DependencyGroupInclude):
                pending.append((*outer, group, canonicalize_name(entry.include_group)))
