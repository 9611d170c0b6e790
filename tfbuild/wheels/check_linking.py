"""Checks of how a wheel's ELF files find their libraries and symbols."""

import posixpath
from collections.abc import Iterator

from tfbuild.errors import abbreviate
from tfbuild.wheels import layout
from tfbuild.wheels.elf import PYTHON_PREFIXES
from tfbuild.wheels.findings import Expectations, Finding, error, warning
from tfbuild.wheels.policy import (
    LIBPYTHON,
    Policy,
    driver_symbols,
    is_desktop,
    is_driver,
    pattern_matches,
)
from tfbuild.wheels.wheel import Wheel

_EMBEDDING = (
    "a wheel cannot count on libpython; make the program a console script that calls a module, "
    "or, if all your users have it, set exclude = 'libpython*'"
)


class Linking:
    """Checks that the loader would find every library and symbol."""

    def __init__(self, wheel: Wheel, policy: Policy, expected: Expectations) -> None:
        self._wheel = wheel
        self._policy = policy
        self._expected = expected
        self._elves = {m: elf for m, elf in wheel.elves.items() if elf.arch == policy.platform.arch}
        self._graph = layout.LoadGraph(self._elves)

    def check(self) -> Iterator[Finding]:
        for member in self._elves:
            if self._policy.is_system_only(posixpath.basename(member)):
                message = f"{member} must come from the user's system; a second copy can crash"
                yield error("bundled-system", message, "leave it out of the wheel")
            yield from self._libraries(member)
            yield from self._symbols(member)

    def _outside(self, member: str) -> list[str]:
        found = self._graph.found.get(member, {})
        return [library for library in self._elves[member].needed if library not in found]

    def _libraries(self, member: str) -> Iterator[Finding]:
        for library in self._outside(member):
            if self._policy.is_of_other_libc(library):
                continue  # check_binaries reports it
            declared = any(pattern_matches(each, library) for each in self._expected.outside)
            if declared or self._policy.allows_library(library) or is_driver(library):
                continue
            needs = f"{member} needs {library}"
            if LIBPYTHON.fullmatch(library):
                hint = _EMBEDDING if self._elves[member].is_program else "do not link libpython"
                yield error("library", f"{needs}, which many Pythons lack", hint)
            elif library in self._graph.by_name:
                yield warning(
                    "library", f"{needs}, which no rpath leads to; it must be loaded first"
                )
            elif self._looks_in_other_wheels(member):
                yield warning("library", f"{needs}, which another wheel must supply")
            else:
                hint = "bundle it with `library`, or name it in `supplied-by` or `exclude`"
                yield error("library", f"{needs}, which is not in the wheel", hint)

    def _looks_in_other_wheels(self, member: str) -> bool:
        own = {layout.folder_of(name) for name in self._wheel.members}
        folders = layout.searched_folders(member, self._elves[member].rpath)
        return bool(self._wheel.requirements) and not own.issuperset(folders)

    def _symbols(self, member: str) -> Iterator[Finding]:
        scope = self._graph.scopes[member]
        outside = {library for each in scope for library in self._outside(each)}
        # A versioned symbol was found in that outside library when the file was linked.
        names = {
            symbol.name for symbol in self._elves[member].imports if symbol.library not in outside
        }
        for each in scope:
            names -= self._elves[each].exports
        of_python = self._python_symbols(names)
        names -= of_python
        programs = sorted(each for each in scope if self._elves[each].is_program)
        if of_python and programs and not any(map(LIBPYTHON.fullmatch, outside)):
            message = (
                f"{member} uses {abbreviate(sorted(of_python))}, but the program {programs[0]} "
            )
            yield error("undefined-symbol", message + "runs without libpython", _EMBEDDING)
        certain = True
        for library in (*self._policy.always_loaded, *sorted(outside)):
            if names:
                allowed = self._policy.allows_library(library)
                exports = self._exports(library) if allowed else None
                # Distributions add to their old X11 and glib, and those have no symbol versions.
                certain &= exports is not None and not is_desktop(library)
                names -= exports or set()
        names = self._unsupplied(names, outside)
        elsewhere = {name for elf in self._elves.values() for name in names & elf.exports}
        if elsewhere:
            message = (
                f"{member} uses {abbreviate(sorted(elsewhere))} of a library that it does not need"
            )
            yield warning("undefined-symbol", message, "that library must be loaded globally first")
        if undefined := abbreviate(sorted(names - elsewhere)):
            if certain:
                message = f"{member} uses {undefined}, which nothing that it loads defines"
                hint = f"link the library that has it; {self._policy.platform.libc} does not"
                yield error("undefined-symbol", message, hint)
            else:
                message = f"{member} uses {undefined}, which an outside library must define"
                yield warning("undefined-symbol", message)

    def _unsupplied(self, names: set[str], outside: set[str]) -> set[str]:
        """Other wheels' libraries can be huge, so no more of them are read than it takes."""
        for library in outside:
            names = names - driver_symbols(library, names)
        others = (each for each in sorted(outside) if not self._policy.allows_library(each))
        tables = (table for each in others for table in self._expected.supplied_exports(each))
        while names and (exports := next(tables, None)) is not None:
            names = names - exports
        return names

    def _python_symbols(self, names: set[str]) -> set[str]:
        plausible = {name for name in names if name.startswith((*PYTHON_PREFIXES, "PY_"))}
        abi = min(tag.abi for tag in self._wheel.name.tags)
        exports = self._exports(abi) if plausible else None
        return plausible if exports is None else names & exports

    def _exports(self, name: str) -> frozenset[str] | None:
        return self._expected.exports_of(self._policy.platform, name)
