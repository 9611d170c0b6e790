"""A source's files by name, wherever they lie."""

import glob
import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from pathlib import Path

from tfbuild.project.repository import Repository
from tfbuild.project.source_files import SourceFile


class FileSet:
    """Names are relative to `top`. The project is at `subfolder` within it."""

    top: Path
    subfolder: str
    files: Mapping[str, SourceFile]
    repositories: Sequence[Repository]

    def folder_of(self, package: str) -> str:
        """How the names of the files in this folder of the project begin."""
        return f"{posixpath.normpath(self.subfolder + package)}/".removeprefix("./")

    def digest_of(self, names: Iterable[str]) -> str:
        hasher = hashlib.sha256()
        for name in names:
            hasher.update(os.fsencode(f"{name}\0{self.files[name].fingerprint}\0"))
        return hasher.hexdigest()

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The project's files that the globs name, or that lie in a folder which they name."""
        start = glob.escape(self.subfolder)
        globs = [translate(start + pattern + below) for pattern in patterns for below in ("", "/*")]
        return list(filter(re.compile("|".join(globs)).match, self.files)) if globs else []
