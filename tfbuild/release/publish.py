"""Uploading a release through twine: all of it, or nothing that the index would regret."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit

from twine.utils import DEFAULT_REPOSITORY

from tfbuild import events, process, simple_index
from tfbuild.cache import Cache
from tfbuild.digests import sha256_of
from tfbuild.errors import Error, UsageError
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.downloads import download
from tfbuild.network.retries import RETRIED_STATUSES, UNREACHABLE_HINT, TransientError, retrying
from tfbuild.redaction import redact, register
from tfbuild.release.runs import Problem, Release
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.wheel import parse_name, read_metadata, requirements_of

_PYPI_DOMAIN = str(urlsplit(DEFAULT_REPOSITORY).hostname).partition(".")[2]


@dataclass(frozen=True)
class Repository:
    """An index to upload to, and the login for it."""

    url: str  # without credentials
    username: str
    password: str
    simple_url: str = ""

    @classmethod
    def at(cls, url: str, simple_url: str = "") -> "Repository":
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

    def index(self) -> str:
        """Where the files that it already has are listed."""
        if self.simple_url:
            return self.simple_url
        if self.is_pypi:
            return urljoin(self.url.replace("//upload.", "//"), "/simple/")
        login = f"{quote(self.username, '')}:{quote(self.password, '')}@" if self.password else ""
        base = self.url.replace("://", f"://{login}", 1).rstrip("/").removesuffix("/legacy")
        for candidate in (f"{base}/simple/", f"{base}/+simple/"):
            if simple_index.exists(candidate):
                return candidate
        raise Error(f"cannot find the simple index of {self.url}", "name it with --check-url")


def require_publishable(release: Release, repository: Repository) -> None:
    """Refuses a release that is incomplete, failed, altered or inconsistent."""
    problems = release.problems() or list(_disagreements(release, repository))
    if problems:
        raise Error(
            "nothing was uploaded:\n" + "\n".join(map(str, problems)),
            "rerun the jobs that are named",
        )


def _disagreements(release: Release, repository: Repository) -> Iterator[Problem]:
    if not release.builds:
        yield Problem("the folders", "hold only test results")
    manifests = [each.manifest for each in release.builds]
    sources = {(each.source.commit if each.source else None, each.date) for each in manifests}
    if len(sources) > 1:
        yield Problem("the jobs", "built different commits, or for different dates")
    first: dict[tuple[str, str], str] = {}
    results = (each.result for each in release.builds)
    for wheel, variant in dict.fromkeys(
        (each.wheel, each.variant) for each in results if each.wheel
    ):
        name = parse_name(wheel)
        other = first.setdefault((name.distribution, variant), wheel)
        if parse_name(other).version != name.version:
            yield Problem(wheel, f"has another version than {other}")
        if repository.is_pypi and "+" in name.version:
            yield Problem(
                wheel,
                "has a local version, which PyPI refuses; see variant-mark",
            )
    wheels = (path for path in release.files() if path.suffix == ".whl")
    for path, finding in check_agreement(
        {path: requirements_of(read_metadata(path)) for path in wheels}
    ):
        yield Problem(path.name, finding.message)


def _is_transient(error_text: str) -> bool:
    if status := re.search(r"HTTPError: (\d{3})", error_text):
        return int(status[1]) in RETRIED_STATUSES
    return bool(re.search(r"Connection|Timeout|Retry", error_text))


class Uploader:
    """Uploads files one at a time, and can go on where an earlier run stopped."""

    def __init__(self, repository: Repository, cache: Cache) -> None:
        self._repository, self._cache, self._index = repository, cache, repository.index()

    def missing(self, files: list[Path]) -> list[Path]:
        """Those that the index lacks. One that it has with other bytes is an error."""
        projects = {
            path: path.name.split("-")[0] if path.suffix == ".whl" else path.name.rpartition("-")[0]
            for path in files
        }
        listed = {
            name: url
            for project in set(projects.values())
            for name, url in simple_index.list_files(self._index, project).items()
        }
        if clashes := [
            path.name
            for path in files
            if path.name in listed and self._hash_of(listed[path.name]) != sha256_of(path)
        ]:
            raise Error(
                f"the index has other bytes for {', '.join(clashes)}",
                "a published file cannot change; use a new version",
            )
        return [path for path in files if path.name not in listed]

    def _hash_of(self, url: str) -> str:
        address, _, sha256 = url.partition("#sha256=")
        with self._cache.scratch() as folder:
            return sha256 or download(address, folder / "file", UNREACHABLE_HINT)

    def upload(self, path: Path) -> None:
        def attempt() -> None:
            finished = process.run(
                [sys.executable, "-m", "twine", "upload", path.resolve()], env=self._environment()
            )
            # The file may have arrived although the answer did not.
            if finished.status == 0 or not self.missing([path]):
                return
            error_text = self._scrubbed(
                (finished.stdout + finished.stderr).decode(errors="replace")
            )
            if _is_transient(error_text):
                raise TransientError(error_text)
            hint = ""
            if re.search(r"HTTPError: 40[13]|[Cc]redential|[Tt]rusted [Pp]ublishing", error_text):
                hint = "check TWINE_USERNAME and TWINE_PASSWORD, or trusted publishing"
            raise Error(f"cannot upload {path.name}: {error_text}", hint)

        with events.activity(path.name, "upload"):
            retrying(attempt, f"upload {path.name}")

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
        lines = (
            redact(output.replace(password, "****") if password else output).strip().splitlines()
        )
        return " ".join(" ".join(lines[-2:]).split())
