"""Uploading files through twine, one at a time."""

import html
import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit

from twine.utils import DEFAULT_REPOSITORY

from tfbuild.cache import Cache
from tfbuild.client_settings.model import Index
from tfbuild.errors import Error, UsageError, abbreviate
from tfbuild.indexes import simple_api
from tfbuild.indexes.simple_api import File
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.downloads import download
from tfbuild.network.retries import RETRIED_STATUSES, UNREACHABLE_HINT, TransientError, retrying
from tfbuild.release.pypi import Listing
from tfbuild.util import events, process
from tfbuild.util.digests import sha256_of
from tfbuild.util.redaction import redact, register
from tfbuild.wheels.wheel import name_of_file

_PYPI_DOMAIN = str(urlsplit(DEFAULT_REPOSITORY).hostname).partition(".")[2]
_IDENTITY_VARIABLES = ("ACTIONS_ID_TOKEN_REQUEST_URL", "PYPI_ID_TOKEN", "TESTPYPI_ID_TOKEN")
_MAX_REASON = 600  # characters
_LOGIN_HINT = "check TWINE_USERNAME and TWINE_PASSWORD, or trusted publishing"


@dataclass(frozen=True)
class UploadIndex:
    """An index to upload to, and the login for it."""

    url: str  # without credentials
    username: str
    password: str
    simple_url: str = ""

    @classmethod
    def at(cls, url: str, simple_url: str = "") -> "UploadIndex":
        parts = urlsplit(url or DEFAULT_REPOSITORY)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UsageError(
                f"{redact(url)} is not an http or https URL", "correct --repository-url"
            )
        username = unquote(parts.username or "") or os.environ.get("TWINE_USERNAME", "")
        password = unquote(parts.password or "") or os.environ.get("TWINE_PASSWORD", "")
        register(password)
        return cls(
            parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
            username,
            password,
            simple_url,
        )

    @property
    def is_pypi(self) -> bool:
        return f".{urlsplit(self.url).hostname}".endswith(f".{_PYPI_DOMAIN}")

    @property
    def is_trusted(self) -> bool:
        """Whether twine will log in with the identity of a GitHub workflow or a GitLab job."""
        has_identity = any(name in os.environ for name in _IDENTITY_VARIABLES)
        return self.is_pypi and not self.password and has_identity

    def index(self) -> str:
        """Where the files that it already has are listed."""
        if self.simple_url:
            return self.simple_url
        if self.is_pypi:
            return urljoin(self.url.replace("//upload.", "//"), "/simple/")
        login = f"{quote(self.username, '')}:{quote(self.password, '')}@" if self.password else ""
        base = self.url.replace("://", f"://{login}", 1).rstrip("/").removesuffix("/legacy")
        candidates = (f"{base}/simple/", f"{base}/+simple/")
        # Some have no page there, as CodeArtifact. `confirm` finds out if the guess is wrong.
        return next(filter(simple_api.exists, candidates), candidates[0])


class Uploader:
    """It can go on where an earlier run stopped."""

    def __init__(self, repository: UploadIndex, cache: Cache) -> None:
        self._repository = repository
        self._cache = cache
        self._index = repository.index()
        self._attestations: dict[Path, Path] = {}

    def listing(self, files: Sequence[Path]) -> Listing:
        """What the index has now of these files' projects."""
        projects = {name_of_file(path.name)[0] for path in files}
        return {name: simple_api.files_of(Index(self._index), name) for name in sorted(projects)}

    def missing(self, files: Sequence[Path]) -> list[Path]:
        """Those that the index lacks. One that it has with other bytes is an error."""
        listed = {file.name: file for each in self.listing(files).values() for file in each or ()}
        present = [path for path in files if path.name in listed]
        clashes = [
            each.name for each in present if self._hash_of(listed[each.name]) != sha256_of(each)
        ]
        if clashes:
            raise Error(
                f"the index has other bytes for {', '.join(clashes)}",
                "a published file cannot change; use a new version",
            )
        return [path for path in files if path not in present]

    def _hash_of(self, file: File) -> str:
        with self._cache.scratch() as folder:
            return file.sha256 or download(file.url, folder / "file", UNREACHABLE_HINT)

    def attest(self, files: Sequence[Path], signer: Path) -> None:
        """Signs them (PEP 740). Each attestation then goes up with its file."""
        folder = self._cache.folder()
        for path in files:
            (folder / path.name).symlink_to(path.resolve())
        command = [sys.executable, "-BPS", "-m", "pypi_attestations", "sign"]
        env = {**os.environ, "PYTHONPATH": str(signer)}
        with events.activity("attestations", "sign"):
            finished = process.run([*command, *sorted(folder.iterdir())], env=env)
        if finished.status:
            cause = redact(finished.error_text.rpartition("\n")[2])
            hint = (
                "check that the job has `id-token: write`, or on GitLab SIGSTORE_ID_TOKEN; or pass "
                "--no-attestations"
            )
            raise Error(f"nothing was uploaded, as signing failed: {cause}", hint)
        self._attestations |= {path: folder / f"{path.name}.publish.attestation" for path in files}

    def upload(self, path: Path) -> None:
        command: list[str | Path] = [sys.executable, "-m", "twine", "upload", "--verbose"]
        if attestation := self._attestations.get(path):
            command += ["--attestations", attestation.with_name(path.name), attestation]
        else:
            command.append(path.resolve())

        def attempt() -> None:
            finished = process.run([*command, "--disable-progress-bar"], env=self._environment())
            # The file may have arrived although the answer did not.
            if finished.status and self.missing([path]):
                output = (finished.stdout + finished.stderr).decode(errors="replace")
                raise _failure(path, self._scrubbed(output))

        with events.activity(path.name, "upload"):
            retrying(attempt, f"upload {path.name}")

    def confirm(self, files: Sequence[Path], seconds: float) -> None:
        """Waits until the index lists them all, with their hashes."""
        deadline = time.monotonic() + seconds
        while lacking := self.missing(files):
            if time.monotonic() >= deadline:
                names = abbreviate([path.name for path in lacking])
                hint = "set --check-url; if the index is slow, run this again, or raise --wait"
                raise Error(f"the index took {names}, but does not list that", hint)
            time.sleep(min(2, seconds))

    def _environment(self) -> dict[str, str]:
        repository = self._repository
        chosen = {
            "TWINE_REPOSITORY_URL": repository.url,
            "TWINE_USERNAME": repository.username,
            "TWINE_PASSWORD": repository.password,
            "TWINE_CERT": os.environ.get("TWINE_CERT") or ca_bundle(),
            "TWINE_NON_INTERACTIVE": "1",
            "NO_COLOR": "1",
            "COLUMNS": "1000",  # a wrapped password would escape the scrubbing
        }
        return {name: value for name, value in {**os.environ, **chosen}.items() if value}

    def _scrubbed(self, output: str) -> str:
        password = self._repository.password
        plain = re.sub(r"\x1b\[[\d;]*m", "", output)
        return redact(plain.replace(password, "****") if password else plain)


def _failure(path: Path, output: str) -> Exception:
    """From what twine printed. The index's own reason is in the body of its answer."""
    answer = re.search(r"Response from \S+\s+(\d{3}) (.*?)\nERROR ", output, re.DOTALL)
    if answer:
        status = int(answer[1])
        text = re.sub(r"(?s)<head>.*?</head>|</?(html|body|h1|br|p)/?>|\nINFO ", " ", answer[2])
        reason = f"HTTP {status} {' '.join(html.unescape(text).split())[:_MAX_REASON]}"
        if status in RETRIED_STATUSES:
            return TransientError(reason)
        return Error(
            f"cannot upload {path.name}: {reason}", _LOGIN_HINT if status in (401, 403) else ""
        )
    last = output.partition("\nERROR ")[2] or output.strip().rpartition("\n")[2]
    reason = " ".join(last.split())[:_MAX_REASON]
    if re.search(r"Connection|Timeout|Retry", reason):
        return TransientError(reason)
    is_login = re.search(r"(?i)credential|trusted ?publishing", reason)
    return Error(f"cannot upload {path.name}: {reason}", _LOGIN_HINT if is_login else "")
