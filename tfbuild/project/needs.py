"""What a target's hooks ask pip, yum and their like for."""

import re
from dataclasses import dataclass, fields, replace
from typing import Literal

RootKind = Literal["before_all", "build", "test"]


@dataclass(frozen=True)
class Need:
    """What the hooks of one step ask for."""

    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    no_deps: tuple[str, ...] = ()  # packages whose own dependencies are not wanted
    variables: tuple[str, ...] = ()  # pip's index options, as the NAME=VALUE that does the same
    programs: tuple[str, ...] = ()  # requirements that pipx or `uv tool` installs for later steps
    library: tuple[str, ...] = ()  # these two by their names on conda-forge
    tool: tuple[str, ...] = ()
    compilers: tuple[str, ...] = ()  # clang or fortran
    files: tuple[str, ...] = ()  # the project's requirements files that they name
    scripts: tuple[str, ...] = ()  # the project's scripts that ask
    installed: tuple[str, ...] = ()  # NAME==VERSION that the root has, however it is asked for

    def __add__(self, other: "Need") -> "Need":
        names = (field.name for field in fields(self))
        return Need(
            *(tuple(sorted({*getattr(self, name), *getattr(other, name)})) for name in names)
        )

    def beyond(self, known: "Need") -> list[str]:
        """All that `known` lacks and that changes a root."""
        names = (
            "requirements",
            "constraints",
            "no_deps",
            "variables",
            "programs",
            "library",
            "tool",
            "compilers",
        )
        return [
            each
            for name in names
            for each in getattr(self, name)
            if each not in getattr(known, name)
        ]


@dataclass(frozen=True)
class Needs:
    """What all of a target's hooks ask for, as far as that is known."""

    before_all: Need = Need()
    build: Need = Need()
    test: Need = Need()
    before_all_pins: str = ""  # in a lock's format; it has a Python of its own
    unavailable: tuple[str, ...] = ()  # the channel lacks these for the target
    unlocked: tuple[str, ...] = ()  # packages and compilers that hooks go without until `lock`

    def of(self, step: RootKind) -> Need:
        need: Need = getattr(self, step)
        return need

    def adding(self, step: RootKind, need: Need) -> "Needs":
        return replace(self, **{step: self.of(step) + need})  # type: ignore[arg-type]

    def packages(self, chosen: tuple[str, ...], asked: tuple[str, ...]) -> tuple[str, ...]:
        """A setting's specs, and then those of the asked names that it does not cover."""
        covered = {re.split(r"[^\w.-]", spec)[0] for spec in chosen} | set(self.unavailable)
        return (*chosen, *sorted(set(asked) - covered))
