"""Requirements that name a URL or a path, in the one spelling that locks have."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from tfbuild.client_settings.model import without_login
from tfbuild.errors import UsageError
from tfbuild.locks.uv_sources import MISSING_MEMBER
from tfbuild.network import logins
from tfbuild.project.source import Source
from tfbuild.toolchain import paths
from tfbuild.util.redaction import redact

# How hatch, pdm and cibuildwheel name the project's folder.
_PLACEHOLDER = re.compile(r"\A(?:/*\$\{PROJECT_ROOT\}|/*\{root:uri\}|/*\{project\}|/*\{package\})")


def normalized(name: str, url: str, source: Source | None, folder: Path | None = None) -> str:
    """Without a login, and with a path as `file:` and its place from the project's root.

    A relative path starts from `folder` if it leads somewhere from there.
    """
    if re.match(r"(git\+)?https?://|git\+(ssh|git|file)://", url):
        return _remote(name, url)
    if url == MISSING_MEMBER:
        raise UsageError(
            f"[tool.uv.sources] takes {name} from the workspace, which has no such member here",
            "add it to [tool.uv.workspace] in this repository, or set UV_NO_SOURCES=1",
        )
    if re.match(r"(?!file:)[a-z][\w+]*:", url):
        raise UsageError(
            f"{name} is required from {redact(url)}, which is of a kind that tfbuild cannot fetch",
            "use an https or git+ URL, or put its sdist in a folder for --find-links",
        )
    if source is None:
        raise UsageError(f"{name} is required from a path", "name its project with --project")
    path = _on_host(unquote(re.sub(r"\Afile:(//(localhost)?)?", "", url)), source, folder)
    return f"file:{quote(os.path.relpath(path, source.root))}"


def path_of(url: str) -> str:
    """Of a normalized path: its place from the project's root."""
    return unquote(url.removeprefix("file:"))


def _remote(name: str, url: str) -> str:
    scheme = "git+" if url.startswith("git+") else ""
    address = url.removeprefix(scheme)
    # The login is the repository's, whichever commit is fetched from it.
    logins.remember(re.sub(r"@[^/]*\Z", "", address.partition("#")[0]))
    plain = scheme + without_login(address)
    if "?" in plain and redact(plain) != plain:
        raise UsageError(
            f"{name} is required from a URL with a token, which no lock may hold",
            "put the login before the host's name or in .netrc, or use --find-links",
        )
    return re.sub(r"(ssh://[^/:@]*):[^/]*@", r"\1@", plain)


def _on_host(text: str, source: Source, folder: Path | None) -> Path:
    """Backends, and settings for cibuildwheel, give the paths that a build sees."""
    path = PurePosixPath(_PLACEHOLDER.sub(".", text))
    if not path.is_absolute():
        starts = (folder or source.root, source.root)
        return next((start / path for start in starts if (start / path).exists()), starts[0] / path)
    for inside, outside in ((paths.PROJECT, source.root), (paths.REPOSITORY, source.top)):
        if path.is_relative_to(inside) and not path.is_relative_to(source.top):
            return outside / path.relative_to(inside)
    return Path(path)
