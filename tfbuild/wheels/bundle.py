"""Works out what an unpacked wheel lacks, copies it in, and lists the edits that must follow."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tfbuild.errors import Error
from tfbuild.util.digests import sha256_of
from tfbuild.util.trees import walk
from tfbuild.wheels import layout
from tfbuild.wheels.elf import BadElf, Elf, read_elf
from tfbuild.wheels.policy import (
    LIBPYTHON,
    NOT_IN_SLIM_IMAGES,
    Policy,
    is_driver,
    pattern_matches,
    replaceable_group,
)

# It looks near itself first, then wherever Python would import from: a venv, --user, --target.
_WRAPPER_SCRIPT = """#!python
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
class Library:
    """A file that the loader would have found in the build's root."""

    file: Path  # on this machine
    folder: str  # in the root; its $ORIGIN
    elf: Elf
    # If it is in a wheel that the project depends on: that wheel's libraries, as in `supplied`.
    supplied: Mapping[str, str] = field(default_factory=dict)


class Loader(NamedTuple):
    """A file that needs a library, or that loads one which does."""

    elf: Elf
    folder: str  # in the root, or for a member of the wheel, relative to site-packages


@dataclass(frozen=True)
class LibrarySources:
    """Where the libraries that a wheel needs can come from."""

    # It gets a soname, then the file that needs it, followed by those that load that file.
    find: Callable[[str, tuple[Loader, ...]], Library | None]
    # The symbols of the oldest release of a library that the tag allows; None if unknown.
    system_exports: Callable[[str], frozenset[str] | None]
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
    added: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that the rpath must reach

    def patchelf_arguments(self) -> list[str]:
        kept = (entry for entry in self.elf.rpath if layout.is_relative(entry) and not self.soname)
        added = (layout.rpath_entry(self.member, folder) for folder in self.folders)
        rpath = tuple(dict.fromkeys((*kept, *added)))
        arguments = ["--set-soname", self.soname] if self.soname else []
        for library in self.dropped:
            arguments += ["--remove-needed", library]
        for library in self.added:
            arguments += ["--add-needed", library]
        for old, new in self.renamed.items():
            arguments += ["--replace-needed", old, new]
        if rpath != self.elf.rpath:
            # DT_RPATH outranks LD_LIBRARY_PATH, so a user's setting cannot swap a library.
            setting = ["--force-rpath", "--set-rpath", ":".join(rpath)]
            arguments += setting if rpath else ["--remove-rpath"]
        return arguments


@dataclass(frozen=True)
class _Visit:
    """A file whose libraries are yet to be provided."""

    edit: Edit
    loaders: tuple[Loader, ...]
    loaded: dict[str, Library]  # by soname, for its module: the loader looks for each only once


class Bundler:
    """Copies the libraries that an unpacked wheel needs into it, and collects `edits`."""

    def __init__(
        self, tree: Path, distribution: str, policy: Policy, sources: LibrarySources
    ) -> None:
        self._tree = tree
        self._distribution = distribution
        self._policy = policy
        self._sources = sources
        elves = ((member, read_if_sound(tree / member)) for member in sorted(walk(tree)))
        arch = policy.platform.arch
        self._own = {member: elf for member, elf in elves if elf and elf.arch == arch}
        self._graph = layout.LoadGraph(self._own)
        self._supplied = dict(sources.supplied)
        self._replaced: set[str] = set()  # allowed by the tag, and bundled all the same
        self._sha256_of = cache(sha256_of)
        self._visits: list[_Visit] = []
        self.bundled: dict[str, Library] = {}  # by member
        self.left_outside: set[str] = set()

    @property
    def has_code(self) -> bool:
        return bool(self._own)

    @property
    def edits(self) -> list[Edit]:
        return [visit.edit for visit in self._visits]

    def run(self) -> None:
        # What is supplied or replaced holds for the whole wheel, so each find means a new plan.
        decided = None
        while decided != (len(self._supplied), len(self._replaced)):
            decided = (len(self._supplied), len(self._replaced))
            self._plan()
        for member, library in self.bundled.items():
            (self._tree / member).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(library.file, self._tree / member)
            (self._tree / member).chmod(0o755)
        for edit in self.edits:
            if layout.is_outside_site(edit.member) and not all(map(_is_outside, edit.folders)):
                self._move_into_site(edit)

    def follow_rename(self, data_folder: str) -> None:
        """The .data folder is named after the wheel, whose name may have changed."""

        def moved(member: str) -> str:
            top, _, rest = member.partition("/")
            is_gone = top.endswith(".data") and not (self._tree / top).exists()
            return f"{data_folder}/{rest}" if is_gone else member

        self.bundled = {moved(member): library for member, library in self.bundled.items()}
        for edit in self.edits:
            edit.member = moved(edit.member)

    def _plan(self) -> None:
        self.bundled = {}
        self.left_outside = set()
        self._visits = [
            _Visit(Edit(member, elf), self._loaders_of(member), {})
            for member, elf in self._own.items()
        ]
        done = 0
        while done < len(self._visits):  # bundling a library adds a visit
            visit = self._visits[done]
            done += 1
            for library in visit.edit.elf.needed:
                self._provide(visit, library)

    def _loaders_of(self, member: str) -> tuple[Loader, ...]:
        others = sorted(self._graph.scopes[member] - {member})
        return tuple(Loader(self._own[each], layout.folder_of(each)) for each in (member, *others))

    def _provide(self, visit: _Visit, library: str) -> None:
        edit = visit.edit
        if library in self._graph.found.get(edit.member, {}):
            return
        if self._policy.is_of_other_libc(library):
            return  # verify refuses it
        if library in self._supplied:
            edit.folders.append(self._supplied[library])
            self.left_outside.add(library)
        elif is_driver(library) or any(pattern_matches(p, library) for p in self._sources.exclude):
            self.left_outside.add(library)
        elif LIBPYTHON.fullmatch(library):
            # A module gets these symbols from the Python that loads it. A program has no such
            # host, so its link stays, and verify refuses it.
            if not (edit.elf.is_program and edit.elf.python_imports):
                edit.dropped.append(library)
        elif library in self._replaced or not self._policy.allows_library(library):
            if member := self._graph.by_name.get(library) or self._bundle(visit, library):
                edit.folders.append(layout.folder_of(member))
                if Path(member).name != library:
                    edit.renamed[library] = Path(member).name
        elif replaceable_group(library) and self._needs_newer(visit, library):
            self._replaced.update(replaceable_group(library))

    def _needs_newer(self, visit: _Visit, library: str) -> bool:
        """Whether the tag's own copy of the library will not do, and the build has another."""
        elf = visit.edit.elf
        found = self._sources.find(library, visit.loaders)
        if found is None:
            return False
        if library in NOT_IN_SLIM_IMAGES:
            return True
        too_new = {name for name, _ in self._policy.too_new_versions(elf)}
        if library in too_new or self._policy.forbidden_imports(elf, library):
            return True
        used = found.elf.exports.intersection(symbol.name for symbol in elf.imports)
        oldest = self._sources.system_exports(library)
        return oldest is not None and not used <= oldest

    def _bundle(self, user: _Visit, soname: str) -> str | None:
        """The library's member; None if it turns out to be another wheel's."""
        library = user.loaded.get(soname) or self._sources.find(soname, user.loaders)
        if library is None:
            raise Error(
                f"{user.edit.member} needs {soname}, which is not among the build's libraries",
                "name its folder in `library-path`, its conda-forge package in `library`, its "
                "wheel in `supplied-by`, or, if users have it, the library in `exclude`",
            )
        user.loaded[soname] = library
        if soname in library.supplied:
            self._supplied = {**library.supplied, **self._supplied}
            return None
        stem, dot, rest = library.file.name.partition(".")
        name = f"{stem}-{self._sha256_of(library.file)[:8]}{dot}{rest}"
        member = bundled_member(self._distribution, user.edit.member, name)
        if member not in self.bundled:
            self.bundled[member] = library
            loaders = (Loader(library.elf, library.folder), *user.loaders)
            self._visits.append(
                _Visit(Edit(member, library.elf, soname=name), loaders, user.loaded)
            )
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
        script.write_text(_WRAPPER_SCRIPT.format(edit.member), "utf-8")
        script.chmod(0o755)


def bundled_member(distribution: str, user: str, name: str) -> str:
    """Where a library goes that the member `user` needs."""
    member = f"{distribution}.libs/{name}"
    if layout.is_outside_site(user) and not _is_command(user):
        return f"{user.partition('/')[0]}/data/libexec/{member}"
    return member


def _is_outside(folder: str) -> bool:
    return folder.startswith("../")


def _is_command(member: str) -> bool:
    return layout.folder_of(member) == layout.COMMANDS


def read_if_sound(path: Path) -> Elf | None:
    """None for a damaged file too."""
    try:
        return read_elf(path)
    except BadElf:
        return None  # verify reports it
