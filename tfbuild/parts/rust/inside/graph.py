"""What a crate is made of. It is noted beside its outputs, for the crates that come to use it."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

from .call import Call


class Closure(NamedTuple):
    """All that a crate uses, directly or not."""

    libraries: list[str]  # files, which may still be in the making
    macros: list[str]  # files
    packages: list[str]  # the folders of those whose code it holds
    has_own_code: bool  # the project's
    has_own_macros: bool


def _note_of(library: str) -> str:
    return os.path.splitext(library)[0] + ".tfbuild"


def closure_of(call: Call) -> Closure | None:
    """None if it uses a crate that the launcher has not seen."""
    try:
        notes = []
        for library in call.externs:
            with open(_note_of(library)) as file:
                notes.append(Closure(*json.load(file)))
    except OSError:
        return None
    return Closure(
        sorted({library for note in notes for library in note.libraries}),
        sorted({macro for note in notes for macro in note.macros}),
        sorted({call.package_folder, *(package for note in notes for package in note.packages)}),
        not call.is_published or any(note.has_own_code for note in notes),
        any(note.has_own_macros for note in notes),
    )


def write_note(call: Call, closure: Closure) -> None:
    """Before it compiles, as cargo starts a crate's users as soon as its metadata is there."""
    if "proc-macro" in call.kinds:
        note = Closure([], [call.output("lib{}.so")], [], False, closure.has_own_code)
    else:
        note = closure._replace(libraries=[*closure.libraries, call.output("lib{}.rlib")])
    with open(_note_of(call.output("lib{}.rlib")), "w") as file:
        json.dump(note, file)
