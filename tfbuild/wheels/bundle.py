"""Works out what an unpacked wheel lacks, copies it in, and lists the edits that must follow."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.digests import sha256_of
from tfbuild.errors import Error
from tfbuild.trees import walk
from tfbuild.wheels import layout
from tfbuild.wheels.elf import BadElf, Elf, read_elf
from tfbuild.wheels.policy import LIBPYTHON, Policy, is_driver, pattern_matches

# It looks near itself first, then wherever Python would import from: a venv, --user, --target.
_SCRIPT_STAND_IN = """#!python
import glob, os, signal, sys

program = {!r}
prefix = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sites = "/lib*/python%d.%d*/*-packages" % sys.version_info[:2]
for folder in [*glob.glob(glob.escape(prefix) + sites), prefix, *sys.path]:
    if os.path.isfile(os.path.join(folder, program)):
        # Python ignores these, and the program would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execv(os.path.join(folder, program), sys.argv)
sys.exit(sys.argv[0] + ": cannot find " + program + "; install its package again")
"""


@dataclass(frozen=True)
class Sources:
    """Where the libraries that a wheel needs can come from."""

    # A library's file, given the rpath of what needs it.
    find: Callable[[str, tuple[str, ...]], Path | None]
    # Libraries of other wheels, each with its folder under site-packages.
    supplied: Mapping[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()


@dataclass
class Edit:
    """The changes that patchelf is to make to one member."""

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
    """Copies the libraries that an unpacked wheel needs into it, and collects `edits`."""

    def __init__(self, tree: Path, distribution: str, policy: Policy, sources: Sources) -> None:
        self._tree, self._distribution = tree, distribution
        self._policy, self._sources = policy, sources
        elves = ((member, _read(tree / member)) for member in sorted(walk(tree)))
        arch = policy.platform.arch
        self.edits = [Edit(member, elf) for member, elf in elves if elf and elf.arch == arch]
        self.bundled: dict[str, Path] = {}  # member -> original file
        self.left_outside: set[str] = set()
        self._graph = layout.LoadGraph({edit.member: edit.elf for edit in self.edits})

    def run(self) -> None:
        for edit in self.edits:  # grows as libraries are bundled
            for library in edit.elf.needed:
                self._provide(edit, library)
            if layout.is_outside_site(edit.member) and not all(map(_is_outside, edit.folders)):
                self._move_into_site(edit)

    def follow_rename(self, data_folder: str) -> None:
        """The .data folder is named after the wheel, whose name may have changed."""

        def moved(member: str) -> str:
            top, _, rest = member.partition("/")
            is_gone = top.endswith(".data") and not (self._tree / top).exists()
            return f"{data_folder}/{rest}" if is_gone else member

        self.bundled = {moved(member): original for member, original in self.bundled.items()}
        for edit in self.edits:
            edit.member = moved(edit.member)

    def _provide(self, edit: Edit, library: str) -> None:
        if library in self._graph.found.get(edit.member, {}):
            return
        if library in self._sources.supplied:
            edit.folders.append(self._sources.supplied[library])
            self.left_outside.add(library)
        elif is_driver(library) or any(pattern_matches(p, library) for p in self._sources.exclude):
            self.left_outside.add(library)
        elif LIBPYTHON.fullmatch(library):
            # A module gets these symbols from the Python that loads it. A program has no such
            # host, so its link stays, and verify refuses it.
            if not (edit.elf.is_program and edit.elf.python_imports):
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
        stem, dot, rest = original.name.partition(".")
        name = f"{stem}-{sha256_of(original)[:8]}{dot}{rest}"
        member = f"{self._distribution}.libs/{name}"
        if layout.is_outside_site(user.member) and not _is_command(user.member):
            member = f"{user.member.partition('/')[0]}/data/libexec/{member}"
        if member not in self.bundled:
            self.bundled[member] = original
            (self._tree / member).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, self._tree / member)
            (self._tree / member).chmod(0o755)
            self.edits.append(Edit(member, elf, soname=name))
        return member

    def _move_into_site(self, edit: Edit) -> None:
        """No rpath leads from bin to site-packages, so a script takes the program's place."""
        if not _is_command(edit.member):
            raise Error(
                f"{edit.member} needs a library in site-packages, but is installed outside it",
                "install it into the package's own folder",
            )
        program = self._tree / edit.member
        script = self._tree / edit.member.partition("/")[0] / "scripts" / program.name
        # Its own rpath was written for the old place.
        edit.folders += map(layout.folder_of, self._graph.found.get(edit.member, {}).values())
        edit.member = f"{self._distribution}.scripts/{program.name}"
        (self._tree / edit.member).parent.mkdir(exist_ok=True)
        program.rename(self._tree / edit.member).chmod(0o755)
        script.parent.mkdir(exist_ok=True)
        script.write_text(_SCRIPT_STAND_IN.format(edit.member), "utf-8")
        script.chmod(0o755)


def _is_outside(folder: str) -> bool:
    return folder.startswith("../")


def _is_command(member: str) -> bool:
    return layout.folder_of(member) == layout.COMMANDS


def _read(path: Path) -> Elf | None:
    try:
        return read_elf(path)
    except BadElf:
        return None  # verify reports it
