"""Giving a wheel's programs the execute bit that a backend's copying may have dropped."""

from pathlib import Path

from tfbuild.util.text import read_start
from tfbuild.util.trees import walk
from tfbuild.wheels import layout
from tfbuild.wheels.bundle import Edit

_SHEBANGS = (b"#!/", b"#! /")


def make_programs_executable(tree: Path, edits: list[Edit]) -> None:
    """Compiled programs, commands, and scripts other than Python's modules."""
    programs = {edit.member for edit in edits if edit.elf.is_program}
    for member in walk(tree):
        is_command = layout.folder_of(member) == layout.COMMANDS
        is_script = not member.endswith(".py") and read_start(tree / member, 4).startswith(
            _SHEBANGS
        )
        if member in programs or is_command or is_script:
            (tree / member).chmod(0o755)
