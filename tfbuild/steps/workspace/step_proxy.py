"""A step's side of the proxy: its files and variables, and what its traffic means for the step."""

import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfbuild import proxy
from tfbuild.errors import CommandFailed, Error, StaleLock, abbreviate
from tfbuild.locks.downloads_lock import NAME, Fetched
from tfbuild.proxy.authority import Authority
from tfbuild.proxy.server import serving
from tfbuild.proxy.traffic import Traffic
from tfbuild.steps.context import Services
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util.redaction import redact

CHECKOUTS = "checkouts"  # in the step's folder
_PORT = 27183
_LISTEN = Path(proxy.__file__).with_name("inside") / "listen.py"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_OWN_HOSTS = "localhost,127.0.0.1,::1,0.0.0.0,tfbuild"
# No request shows which commit a clone goes to.
_GIT_HOOK = f"""#!/bin/bash
if [[ $1 == committed ]] && url=$(git config remote.origin.url) &&
  commit=$(git rev-parse --quiet --verify HEAD); then
  echo "$commit $url $(git rev-parse --absolute-git-dir)" >> {paths.STEP}/{CHECKOUTS}
fi 2>/dev/null
exit 0
"""
_UNKNOWN_REF = re.compile(
    r"did not match any file|invalid reference|not found in upstream|couldn't find remote ref"
    r"|not a tree|unable to read tree|not our ref|unknown revision"
)
_RECORD = "run `tfbuild lock --record`"
_RECORD_HINT = f"there is no network here; {_RECORD} to pin it, or pass --allow-network"


class StepProxy:
    """Serves each of one step's commands in turn."""

    def __init__(self, services: Services, *, for_java: bool) -> None:
        self._services = services
        self._downloads = services.downloads
        self._for_java = for_java
        self._commands: list[Traffic] = [Traffic()]

    def variables(self) -> dict[str, str]:
        env = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{_PORT}")
        env |= dict.fromkeys(("no_proxy", "NO_PROXY"), _OWN_HOSTS)
        env |= dict.fromkeys(_CA_VARIABLES, f"{paths.PROXY}/ca.pem")
        if self._downloads.is_recording or self._downloads.pins.repositories:
            env["GIT_TEMPLATE_DIR"] = f"{paths.PROXY}/git"
        return env

    @contextmanager
    def serving(self) -> Iterator[Path]:
        """For one command, which gets the folder at paths.PROXY and begins with `open_port`."""
        authority = self._services.once("authority", Authority)
        traffic = Traffic()
        self._commands.append(traffic)
        with self._services.cache.scratch() as folder:

            def handle(connection: socket.socket) -> None:
                # Most steps download nothing, and do not pay for importing this.
                from tfbuild.proxy.handler import Handler, Proxy

                (folder / "asked").touch()
                Handler(
                    connection, Proxy(self._downloads, authority, self._services.cache, traffic)
                )

            shutil.copyfile(_LISTEN, folder / _LISTEN.name)
            (folder / "ca.pem").write_bytes(authority.certificate())
            if self._for_java:
                (folder / "ca.p12").write_bytes(authority.java_trust_store())
            write(folder / "git/hooks/reference-transaction", _GIT_HOOK, 0o755)
            write(folder / "git/info/exclude", "", 0o644)
            with serving(folder / "socket", handle):
                yield folder

    def require_served(self, what: str) -> None:
        """Whatever the last command made of it, a pinned download that failed ends the step."""
        if errors := self._commands[-1].errors:
            raise Error(f"{what}: {errors[0].message}", errors[0].hint)

    def require_pinned(self, what: str) -> None:
        """For a command that went on."""
        if self._downloads.is_strict and (unpinned := _listed(self._commands[-1].unpinned)):
            raise StaleLock(f"{NAME} is stale: {what} asked for {unpinned}", _RECORD)

    def require_no_outage(self, what: str) -> None:
        """For a command that went on. What it did instead must not be pinned for good."""
        traffic = self._commands[-1]
        if outages := traffic.outages():
            causes = [
                traffic.failures[url].message
                if url in traffic.failures
                else f"{NAME} has HTTP {status} for {url}"
                for url, status in outages.items()
            ]
            raise Error(
                f"{what} went on without a download: {abbreviate(causes, 3)} [download]",
                f"{_RECORD} when the server answers; if it never will, and the wheel is right "
                'without it, set waive = "download"',
            )

    def problems(self) -> list[Error]:
        """All that the last command asked for and did not get."""
        traffic = self._commands[-1]
        found = [*traffic.errors, *traffic.failures.values()]
        if unpinned := _listed(traffic.unpinned):
            found.insert(0, Error(f"{NAME} has no pin for {unpinned}", _RECORD_HINT))
        return found

    def explained(self, failure: CommandFailed) -> CommandFailed:
        """With the downloads that may be why the last command failed."""
        problems = self.problems()[:3]
        cloned = [url for traffic in self._commands for url in traffic.repositories]
        if cloned and not self._downloads.is_recording and _UNKNOWN_REF.search(failure.log_excerpt):
            cause = f"git wanted a commit of {_listed(cloned)} that {NAME} does not lead to"
            problems.append(Error(cause, _RECORD))
        if problems:
            failure.message += "".join(f"; {each.message}" for each in problems)
            hints = dict.fromkeys(filter(None, (problems[0].hint, failure.hint)))
            failure.hint = ". If that is not the cause: ".join(hints)
        return failure

    def fetched(self, checkouts: str) -> set[Fetched]:
        """All that the step got. `checkouts` is the text of CHECKOUTS."""
        found = set()
        for traffic in self._commands:
            found |= {Fetched(pin.url, pin.sha256) for pin in traffic.files.values()}
            for url, (pin, mirror) in traffic.repositories.items():
                visits = list(_visits(checkouts, url))
                own = mirror.lacks({commit for _, commit in visits})  # made by the step itself
                last = {clone: commit for clone, commit in visits if commit not in own}
                found |= {Fetched(pin.url, commit=each) for each in last.values() or [""]}
        return found


def open_port(python: str) -> str:
    """A line of shell, for a root that has a Python at this prefix."""
    return f"{python}/bin/python3 -ISB {paths.PROXY}/listen.py {_PORT} {paths.PROXY}/socket"


def _visits(checkouts: str, repository: str) -> Iterator[tuple[str, str]]:
    """Each clone of it, with each commit that its HEAD was at."""
    from tfbuild.proxy.handler import canonical

    for commit, url, clone in re.findall(r"^([0-9a-f]{40}) (\S+) (.*)", checkouts, re.MULTILINE):
        if redact(canonical(url)).rstrip("/") == repository:
            yield clone, commit


def _listed(urls: list[str]) -> str:
    return abbreviate(list(dict.fromkeys(urls)))
