"""The source as one run sees it: read once, and digested by content."""

import codecs
import posixpath
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.cache.change_times import has_reliable_change_times
from tfbuild.errors import Cancelled, Error, UsageError, abbreviate
from tfbuild.files import LFS_HEADER
from tfbuild.project import outdated, secrets, source_warnings, times
from tfbuild.project.checkout import Checkout, read_checkout
from tfbuild.project.copies import Copies, copy_files
from tfbuild.project.file_set import FileSet
from tfbuild.project.frozen import FrozenSource
from tfbuild.project.git import Git
from tfbuild.project.kept_index import KeptIndex
from tfbuild.project.outputs import Outputs
from tfbuild.project.repository import MAX_HISTORY, Repository
from tfbuild.project.source import Source
from tfbuild.project.source_files import (
    CYTHON_HEADER,
    FOLDER,
    LINK,
    KnownFiles,
    SourceFile,
    read_file,
)
from tfbuild.util import events
from tfbuild.util.background import in_thread
from tfbuild.util.digests import digest
from tfbuild.util.text import read_start, read_text
from tfbuild.util.trees import walk

_LARGE = 1000  # files; fewer are as quick to hash and copy anew


class Snapshot(FileSet):
    """The files that builds see, in the user's checkout, and what else is known of that."""

    def __init__(
        self,
        source: Source,
        include: Iterable[str],
        left_out: Iterable[Path],
        git: Callable[[], Git],
        cache: Cache,
        *,
        reuses: bool = False,
    ) -> None:
        """With `reuses`, a large tree's hashes and copies are kept from run to run."""
        self._git = git
        self._cache = cache
        self._is_sdist = source.is_sdist
        self._lock = threading.Lock()
        self._frozen: FrozenSource | None = None
        outputs = Outputs(source.root, left_out, cache.root)
        checkout = read_checkout(source, git, outputs.is_never_source)
        outputs.share_with_source(checkout)
        skip = outputs.skips
        self.top = checkout.top
        self.subfolder = checkout.subfolder
        self.repositories = checkout.repositories
        self.origin = checkout.origin
        self.empty_submodules = checkout.empty_submodules
        self._ignored = checkout.ignored
        names = _names_to_copy(source, checkout, include, skip)
        reuses = reuses and len(names) >= _LARGE and has_reliable_change_times(cache)
        self._copies = Copies(cache, self.origin) if reuses else None
        # That was found out of the cache's filesystem alone.
        if reuses and self.top.stat().st_dev == cache.root.stat().st_dev:
            with KnownFiles(cache, self.top) as known:
                self.files = _read_files(self.top, names, skip, known.read)
        else:
            self.files = _read_files(self.top, names, skip, read_file)
        self.digest = self.digest_of(self.files)
        self.git_state = digest([repository.state for repository in self.repositories])
        self._modified = {name: file.modified for name, file in self.files.items()}
        committed = set().union(*(repository.committed() for repository in self.repositories))
        self._recent = times.recent_changes(self._modified, committed)
        self.untracked = checkout.untracked & self.files.keys()
        self._outdated = self._outdated_in_checkout(committed)
        self.omitted = source_warnings.Omitted(
            source_warnings.report_ignored(checkout, self.files.keys(), skip),
            source_warnings.report_links(checkout, self._links()),
            checkout.empty_submodules,
        )
        source_warnings.report_lfs_pointers(checkout, self._beginning_with(LFS_HEADER))

    @property
    def commit(self) -> str | None:
        return next(
            (repository.commit for repository in self.repositories if not repository.path), None
        )

    @property
    def edits(self) -> str:
        """A digest of what else a build can tell: which files are edited, and in what order."""
        return digest(
            [repository.edited for repository in self.repositories], self._recent, self._outdated
        )

    def digest_without_outputs(self) -> str:
        """Jobs that share a checkout see the wheels that earlier ones put in other folders."""

        def is_output(name: str) -> bool:
            is_delivered = name.endswith((".whl", ".tar.gz"))
            return is_delivered and (self.top / name).with_name(".tfbuild").is_dir()

        files = (name for name, file in self.files.items() if file.fingerprint != FOLDER)
        return self.digest_of(filterfalse(is_output, files))

    def order_of(self, names: Iterable[str]) -> list[int]:
        """Each file's rank among these, from the oldest."""
        chosen = [self._times[name] for name in names]
        ranks = {time: rank for rank, time in enumerate(sorted(set(chosen)))}
        return [ranks[time] for time in chosen]

    def lacks_ignored(self, name: str) -> bool:
        """Whether the checkout has a file whose path ends so, which git ignores."""
        for entry in self._ignored:
            within = (entry, *(f"{each}/" for each in Path(entry).parents))
            for path in (posixpath.normpath(folder + name) for folder in within):
                if (
                    path.startswith(entry)
                    and path not in self.files
                    and (self.top / path).is_file()
                ):
                    return True
        return False

    def path_of(self, name: str) -> Path:
        """Where to read a file: in the private copy, once there is one."""
        return (self._frozen.top if self._frozen else self.top) / name

    def freeze(self) -> FrozenSource:
        """A private copy, so that editing the project during a long run does no harm."""
        with self._lock:
            if self._frozen is None:
                self._frozen = self._make_private_copy()
            return self._frozen

    def close(self) -> None:
        if self._frozen:
            with suppress(Error, OSError, Cancelled):  # the step that needed it has reported that
                self._frozen.finished()
            self._frozen.release(self._frozen.top)

    def _links(self) -> dict[str, str]:
        found = ((name, file.fingerprint) for name, file in self.files.items())
        return {name: text[1:] for name, text in found if text.startswith(LINK)}

    def _beginning_with(self, header: bytes) -> list[str]:
        return [name for name, file in self.files.items() if file.header == header]

    def _outdated_in_checkout(self, committed: set[str]) -> list[tuple[str, str]]:
        """Cython's output is left out, as it is translated again in any doubt."""
        names = (committed & self.files.keys()) - set(self._beginning_with(CYTHON_HEADER))
        return outdated.pairs(self.top, {name: self._modified[name] for name in names})

    @cached_property
    def _times(self) -> dict[str, int]:
        history: dict[str, tuple[int, ...]] = {}
        for repository in self.repositories:
            # A submodule's files are as old as the commit that last moved it.
            moved = history.get(repository.path.removesuffix("/"), ()) if repository.path else ()
            for name, age in repository.ages(self.top, self._git()).items():
                history[name] = (*moved, MAX_HISTORY - age)
        # History cannot order a file and its source if one commit changed both.
        tied = {
            source for name, source in self._outdated if history.get(name) == history.get(source)
        }
        history |= {source: (*history.get(source, ()), 0) for source in tied}
        return times.times_of(self.files.keys(), history, self._recent)

    def _kept_index(self, repository: Repository) -> KeptIndex | None:
        if self._copies is None:
            return None
        return KeptIndex(self._cache, self.origin, repository.path, self.files)

    def _make_private_copy(self) -> FrozenSource:
        folder = self._cache.folder()
        if self._copies:
            read_anew = self._copies.make(self.top, folder, self.files, self._times)
        else:
            copy_files(self.top, folder, self.files, self._times)
            read_anew = list(self.files)
        for name in read_anew:
            copied = read_file(f"{folder}/{name}")
            if copied is None or copied.fingerprint != self.files[name].fingerprint:
                raise Error(f"{name} changed as the build began", "run it again")
        for name in self.matching(["pyproject.toml", "*/pyproject.toml"]):
            _remove_byte_order_mark(folder / name)
        translated = [] if self._is_sdist else self._beginning_with(CYTHON_HEADER)
        ambiguous = times.tied_with_source(self._times, set(translated))

        def write_git_state() -> None:
            for repository in self.repositories:
                repository.write(folder, self._git(), ambiguous, self._kept_index(repository))

        return FrozenSource(
            top=folder,
            subfolder=self.subfolder,
            files=self.files,
            repositories=self.repositories,
            times=self._times,
            ambiguous_cython_output=ambiguous,
            is_sdist=self._is_sdist,
            copies=self._copies,
            git_state=in_thread(write_git_state),  # git may read every file
        )


def _remove_byte_order_mark(path: Path) -> None:
    """Backends and test runners read only plain UTF-8."""
    is_file = path.is_file() and not path.is_symlink()
    if is_file and read_start(path, 3) == codecs.BOM_UTF8:
        path.write_bytes(read_text(path).encode())


def _names_to_copy(
    source: Source, checkout: Checkout, include: Iterable[str], skip: Callable[[str], bool]
) -> set[str]:
    """Without credentials, unless git tracks them or `include` names the very file."""
    top = checkout.top
    named: set[str] = set()
    within: set[str] = set()
    for pattern in include:
        for path in _matches(source.root, pattern):
            name = path.relative_to(top)
            if path.is_dir():
                within.update(str(name / inner) for inner in walk(path))
            else:
                (within if pattern.endswith("*") else named).add(str(name))
    names = {*checkout.names, *within}
    if checkout.uses_git:
        unvouched = checkout.untracked | (within - set(checkout.names))
        copied = (name for name in unvouched & names if not skip(f"{top}/{name}"))
        held = {name for name in copied if secrets.holds_secret(top, name)}
    else:
        held = set() if source.comes_from_sdist else set(filter(secrets.has_secret_name, names))
    if held := held - named:
        events.warn(
            f"builds do not see {abbreviate(sorted(held))}, which may hold credentials; if the "
            "wheel needs such a file, commit it, or name it in `include`"
        )
    return (names - held) | named


def _matches(root: Path, pattern: str) -> list[Path]:
    try:
        paths = [root] if pattern == "." else list(root.glob(pattern))
    except ValueError as error:
        raise UsageError(f"include: {pattern}: {error}", "write it as a/**/*.b") from None
    if not paths:
        raise UsageError(f"include: nothing matches {pattern}", "make the file or drop the pattern")
    return paths


def _read_files(
    top: Path,
    names: set[str],
    skip: Callable[[str], bool],
    read: Callable[[str], SourceFile | None],
) -> dict[str, SourceFile]:
    # Earlier runs may have had other output folders.
    with_wheels = {posixpath.dirname(name) for name in names if name.endswith(".whl")}
    outputs = {wheel for wheel in with_wheels if (top / wheel / ".tfbuild").is_dir()}
    files: dict[str, SourceFile] = {}
    start = f"{top}/"
    for name in sorted(names):
        is_output = name.endswith((".whl", ".tar.gz")) and posixpath.dirname(name) in outputs - {""}
        if not (is_output or skip(start + name)) and (file := read(start + name)):
            files[name] = file
    # A link cannot be copied both as a link and as the folder that it leads to.
    for folder in map(Path, {name.rpartition("/")[0] for name in files}):
        for each in (folder, *folder.parents):
            files.pop(str(each), None)
    return files
