"""Works out what an unpacked wheel lacks, copies it in, and lists the edits that must follow."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.files import sha256_of, walk
from tfbuild.wheels import layout
from tfbuild.wheels.elf import BadElf, Elf, read_elf
from tfbuild.wheels.policy import LIBPYTHON, Policy, is_driver, pattern_matches

_SCRIPT_STAND_IN = """#!python
import os, sys, sysconfig

os.execv(os.path.join(sysconfig.get_path("platlib"), {!r}), sys.argv)
"""


@dataclass(frozen=True)
class Sources:
    # A library's file, given the rpath of what needs it.
    find: Callable[[str, tuple[str, ...]], Path | None]
    # Libraries of other wheels, each with its folder under site-packages.
    supplied: Mapping[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()


@dataclass
class Edit:
    member: str
    elf: Elf
    soname: str = ""
    renamed: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that the rpath must reach

    def patchelf_arguments(self) -> list[str]:
        kept = (entry for entry in self.elf.rpath if layout.is_relative(entry) and not self.soname)
        added = (layout.rpath_entry(self.member, folder) for folder in self.folders)
        rpath = tuple(dict.fromkeys((*kept, *added)))
        arguments = ["--set-soname", self.soname] if self.soname else []
        for library in self.dropped:
            arguments += ["--remove-needed", library]
        for old, new in self.renamed.items():
            arguments += ["--replace-needed", old, new]
        if rpath != self.elf.rpath:
            # DT_RPATH outranks LD_LIBRARY_PATH, so a user's setting cannot swap a library.
            setting = ["--force-rpath", "--set-rpath", ":".join(rpath)]
            arguments += setting if rpath else ["--remove-rpath"]
        return arguments


class Bundler:
    def __init__(self, tree: Path, distribution: str, policy: Policy, sources: Sources) -> None:
        self._tree, self._distribution = tree, distribution
        self._policy, self._sources = policy, sources
        elves = ((member, _read(tree / member)) for member in sorted(walk(tree)))
        arch = policy.platform.arch
        self.edits = [Edit(member, elf) for member, elf in elves if elf and elf.arch == arch]
        self.bundled: dict[Path, str] = {}  # original file -> member
        self.left_outside: set[str] = set()
        self._graph = layout.LoadGraph({edit.member: edit.elf for edit in self.edits})

    def run(self) -> None:
        for edit in self.edits:  # grows as libraries are bundled
            for library in edit.elf.needed:
                self._provide(edit, library)
            if edit.folders and ".data/scripts/" in edit.member:
                self._move_script(edit)

    def _provide(self, edit: Edit, library: str) -> None:
        if library in self._graph.found.get(edit.member, {}):
            return
        if library in self._sources.supplied:
            edit.folders.append(self._sources.supplied[library])
            self.left_outside.add(library)
        elif is_driver(library) or any(pattern_matches(p, library) for p in self._sources.exclude):
            self.left_outside.add(library)
        elif LIBPYTHON.fullmatch(library):
            edit.dropped.append(library)
        elif not self._policy.allows_library(library):
            member = self._graph.by_name.get(library) or self._bundle(edit, library)
            edit.folders.append(layout.folder_of(member))
            if Path(member).name != library:
                edit.renamed[library] = Path(member).name

    def _bundle(self, user: Edit, library: str) -> str:
        original = self._sources.find(library, user.elf.rpath)
        elf = _read(original) if original else None
        if not original or not elf or elf.arch != user.elf.arch:
            raise Error(
                f"{user.member} needs {library}, which is not among the build's libraries",
                "name its conda-forge package in `library`, its wheel in `supplied-by`, "
                "or, if users have it, the library in `exclude`",
            )
        if original not in self.bundled:
            stem, dot, rest = original.name.partition(".")
            name = f"{stem}-{sha256_of(original)[:8]}{dot}{rest}"
            member = self.bundled[original] = f"{self._distribution}.libs/{name}"
            (self._tree / member).parent.mkdir(exist_ok=True)
            shutil.copyfile(original, self._tree / member)
            (self._tree / member).chmod(0o755)
            self.edits.append(Edit(member, elf, soname=name))
        return self.bundled[original]

    def _move_script(self, edit: Edit) -> None:
        """Scripts land at no fixed distance from the libraries, so the program joins them."""
        script = self._tree / edit.member
        edit.member = f"{self._distribution}.scripts/{script.name}"
        (self._tree / edit.member).parent.mkdir(exist_ok=True)
        script.rename(self._tree / edit.member).chmod(0o755)
        script.write_text(_SCRIPT_STAND_IN.format(edit.member))
        script.chmod(0o755)


def _read(path: Path) -> Elf | None:
    try:
        return read_elf(path)
    except BadElf:
        return None  # verify reports it
