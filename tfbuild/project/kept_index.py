"""Keeping a large copy's git index, so that git hashes only the files that changed since."""

from collections.abc import Mapping
from pathlib import Path

from tfbuild.cache import Cache, tables
from tfbuild.project.source_files import SourceFile
from tfbuild.util.digests import digest


class KeptIndex:
    """One repository's index as git last refreshed it, with the contents that it saw then.

    Git cannot notice an edit by itself there, as all files of a copy have the same second.
    """

    def __init__(
        self, cache: Cache, origin: str, path: str, files: Mapping[str, SourceFile]
    ) -> None:
        """`path` is the repository's within the snapshot that has these `files`."""
        self._file = cache.root / "file-hashes" / digest(origin, "index", path)
        self._contents = {
            name.removeprefix(path): file.fingerprint
            for name, file in files.items()
            if name.startswith(path)
        }

    def restore(self, index_file: Path, entries: str) -> str:
        """Writes the kept index if it has these `entries`. Returns those that must be set anew."""
        kept = tables.read(self._file)
        if kept is None:
            return entries
        old_entries, old_contents, index = kept
        changed = {name for name, _ in old_contents.items() ^ self._contents.items()}
        # Attributes decide how git hashes other files.
        if old_entries != entries or any(name.endswith(".gitattributes") for name in changed):
            return entries
        index_file.write_bytes(index)
        lines = entries.split("\0")[:-1]
        return "".join(f"{line}\0" for line in lines if line.partition("\t")[2] in changed)

    def save(self, index_file: Path, entries: str) -> None:
        if index_file.exists():  # git writes none for a repository without files
            tables.write(self._file, (entries, self._contents, index_file.read_bytes()))
