"""Git requirements: fetched with the user's own git and its logins, and kept by commit."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from tfbuild.client_settings import python
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.network import logins, offline_error
from tfbuild.network.git import run_git, variables_for
from tfbuild.network.http import proxy_variables
from tfbuild.util import events, process
from tfbuild.util.digests import digest
from tfbuild.util.redaction import redact

# Under a hook of git's these name the project's own repository.
_LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


@dataclass(frozen=True)
class GitUrl:
    """`git+REPOSITORY@REF#FRAGMENT`, taken apart."""

    repository: str
    ref: str
    fragment: str  # with its #

    @classmethod
    def parse(cls, url: str) -> "GitUrl":
        address, mark, fragment = url.removeprefix("git+").partition("#")
        found = re.fullmatch(r"(\w+://[^/]*/[^@]*)(?:@([^-].*))?", address)
        if not found:
            hint = "write it as git+https://HOST/PATH@COMMIT"
            raise UsageError(f"{redact(url)} is not a valid git requirement", hint)
        return cls(found[1], found[2] or "HEAD", mark + fragment)

    def at(self, commit: str) -> str:
        return f"git+{self.repository}@{commit}{self.fragment}"


def commit_of(machine: Machine, url: GitUrl) -> str:
    """What a branch, a tag or a short hash stands for now."""
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", url.ref):
        return url.ref

    def look_up() -> str:
        with machine.cache.scratch() as scratch:
            commit = _clone(machine, url, scratch / "clone")
            key = digest(url.repository, commit)
            machine.cache.get("sources", key, lambda to: (scratch / "clone").rename(to / "clone"))
        return commit

    return machine.once(("commit", url.repository, url.ref), look_up)


def checkout(machine: Machine, url: GitUrl) -> Path:
    """The commit's files, with its submodules and history."""
    key = digest(url.repository, url.ref)
    return (
        machine.cache.get("sources", key, lambda to: _clone(machine, url, to / "clone")) / "clone"
    )


def read_file(machine: Machine, repository: str, name: str) -> bytes:
    """One file of the default branch, without the others or the history."""
    url = GitUrl(repository, "HEAD", "")
    options = ("--depth=1", "--filter=blob:none", "--no-checkout")
    with machine.cache.scratch() as scratch:
        _git(url, scratch, "clone", *options, "--", repository, "clone")
        return _run(url, scratch / "clone", "show", f"HEAD:{name}").stdout


def _clone(machine: Machine, url: GitUrl, folder: Path) -> str:
    if machine.network.offline and not url.repository.startswith("file:"):
        raise offline_error(url.at(url.ref))
    with events.activity(redact(url.repository), "clone"):
        _git(
            url, folder.parent, "clone", "--no-checkout", "--no-local", url.repository, folder.name
        )
        commit = _find_commit(url, folder)
        _git(url, folder, "checkout", "--detach", commit)
        _git(url, folder, "submodule", "update", "--init", "--recursive")
    return commit


def _find_commit(url: GitUrl, folder: Path) -> str:
    for name in (f"origin/{url.ref}", url.ref):
        found = _run(url, folder, "rev-parse", "--verify", f"{name}^{{commit}}")
        if found.status == 0:
            return found.stdout.decode().strip()
    # A clone lacks what no branch or tag leads to, such as a pull request.
    if _run(url, folder, "fetch", "origin", url.ref).status:
        message = f"{redact(url.repository)} has no commit, tag or branch {url.ref}"
        raise Error(message, "correct the requirement, or push that commit")
    return _git(url, folder, "rev-parse", "--verify", "FETCH_HEAD^{commit}")


def _git(url: GitUrl, folder: Path, *arguments: str) -> str:
    finished = _run(url, folder, *arguments)
    if finished.status:
        message = redact(f"cannot fetch {url.repository}: {finished.error_text}")
        raise Error(message, "check the URL, and that `git clone` can fetch it without asking")
    return finished.stdout.decode().strip()


def _run(url: GitUrl, folder: Path, *arguments: str) -> process.Finished:
    return run_git(url.repository, arguments, env=environment(url.repository), cwd=folder)


def _server(url: str) -> str:
    return "/".join(url.split("/")[:3]) + "/"


def environment(repository: str) -> dict[str, str]:
    """For git. The login goes here, where neither `ps` nor the clone's own settings show it."""
    connection = python.connection()
    settings = {
        "core.hooksPath": os.devnull,
        "core.autocrlf": "false",
        "clone.defaultRemoteName": "origin",
        "http.lowSpeedLimit": "100",
        "http.lowSpeedTime": f"{max(connection.timeout, 1):.0f}",
    }
    if (with_login := logins.with_login(repository)) != repository:
        # For the whole server, as submodules are most often on it too.
        settings[f"url.{_server(with_login)}.insteadOf"] = _server(repository)
    env = {name: value for name, value in os.environ.items() if name not in _LOCAL_VARIABLES}
    first = int(env["GIT_CONFIG_COUNT"]) if env.get("GIT_CONFIG_COUNT", "").isdecimal() else 0
    return env | variables_for(list(settings.items()), first) | proxy_variables(connection)
