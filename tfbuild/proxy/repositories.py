"""Git repositories. What a server sends is no stable bytes, so their commits are pinned."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tfbuild.errors import Error, abbreviate
from tfbuild.locks.downloads_lock import PinnedRepository
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.git import run_git, variables_for
from tfbuild.network.http import proxy_variables
from tfbuild.proxy.upstream import Address, Upstream
from tfbuild.util import events, process
from tfbuild.util.digests import digest
from tfbuild.util.redaction import redact

if TYPE_CHECKING:
    from requests import Response

ADVERTISEMENT = "/info/refs?service=git-upload-pack"
_Settings = Sequence[tuple[str, str]]
_SETTINGS = (
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
    ("safe.directory", "*"),
    ("uploadpack.allowAnySHA1InWant", "true"),
    ("uploadpack.allowFilter", "true"),
)


class BareRepository:
    """A bare repository on the host. git runs there without the user's settings and logins."""

    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self.url = url

    def lacks(self, ids: Collection[str]) -> set[str]:
        """Those of these objects that it does not have."""
        feed = "".join(f"{each}\n" for each in ids).encode()
        lines = self.output("cat-file", "--batch-check", feed=feed).splitlines()
        return {line.split()[0] for line in lines if line.endswith(" missing")}

    def refs(self) -> dict[str, str]:
        lines = self.output("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(line.split(" ") for line in lines)

    def upload_pack(self, request: bytes | None, version: int, answer: Path) -> None:
        """Adds git's answer to a file. Without a request, it advertises what it has."""
        arguments = ["upload-pack", "--stateless-rpc", "."]
        if request is None:
            arguments.insert(1, "--advertise-refs")
        self.run(*arguments, env={"GIT_PROTOCOL": f"version={version}"}, feed=request, log=answer)

    def output(self, *arguments: str, **options: Any) -> str:
        finished = self.run(*arguments, **options)
        if finished.status:
            message = redact(f"cannot fetch {self.url}: {finished.error_text}")
            raise Error(message, "check the URL, and that `git clone` can fetch it")
        return finished.stdout.decode(errors="replace")

    def run(
        self,
        *arguments: str,
        settings: _Settings = (),
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> process.Finished:
        own = {"PATH": os.environ.get("PATH", ""), "HOME": str(self.folder), "GIT_DIR": "."}
        own |= {"GIT_CONFIG_NOSYSTEM": "1", **variables_for([*_SETTINGS, *settings]), **(env or {})}
        return run_git(self.url, arguments, env=own, cwd=self.folder, **options)


class Clone(BareRepository):
    """All that a server has now. It lasts for the run."""

    def __init__(self, upstream: Upstream, address: Address) -> None:
        super().__init__(upstream.cache.folder(), address.url)
        self._address = address
        advertisement = Address(address.url + ADVERTISEMENT, "", address.credentials)
        self._source, settings = upstream.get(advertisement, _final_server, "git/2 (tfbuild)")
        env = {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_SSL_CAINFO": ca_bundle()}
        self._remote: dict[str, Any] = {"settings": settings, "env": env | proxy_variables()}
        with events.activity(address.shown, "clone"):
            self.output("init", "--bare", "--template=")
            refs = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
            self.output("fetch", "--quiet", self._source, *refs, **self._remote)

    def pin(self) -> PinnedRepository:
        """Its branches and tags as they are."""
        words = self.output("ls-remote", "--symref", self._source, "HEAD", **self._remote).split()
        refs = self.refs()
        if words[:1] == ["ref:"]:
            head = words[1] if words[1] in refs else None
        else:  # a plain file server names only the commit
            head = next((ref for ref in refs if refs[ref] in words and "/heads/" in ref), None)
        return PinnedRepository(self._address.shown, self._address.secret, head, refs)

    def fetch(self, ids: Collection[str]) -> set[str]:
        """Asks for those that no branch or tag leads to. Returns those that the server lacks."""
        for object_id in self.lacks(ids):
            self.run("fetch", "--quiet", self._source, object_id, **self._remote)
        return self.lacks(ids)

    def copy_pinned(self, pin: PinnedRepository, folder: Path) -> None:
        """Makes a repository that has what the pin leads to, and nothing else."""
        gone = self.fetch(set(pin.refs.values()))
        if pin.head and pin.refs.get(pin.head) in gone:
            raise Error(
                f"{pin.url} no longer has {pin.refs[pin.head]}, the pinned {pin.head}",
                "its history was rewritten; if you trust it, run `tfbuild lock --upgrade`",
            )
        mirror = BareRepository(folder, self.url)
        mirror.output("init", "--bare", "--template=")
        refspecs = "".join(f"{each}:{ref}\n" for ref, each in pin.refs.items() if each not in gone)
        if refspecs:
            arguments = ("fetch", "--quiet", "--no-tags", "--stdin", str(self.folder))
            mirror.output(*arguments, feed=refspecs.encode())
        mirror.output("symbolic-ref", "HEAD", pin.head or "refs/heads/tfbuild/none")


def _final_server(response: "Response") -> tuple[str, _Settings]:
    """Where the redirects led, and the settings that hold git to that checked place."""
    from tfbuild.network import guarded

    source = response.url.partition("/info/refs")[0]
    settings = [("http.followRedirects", "false")]
    for name, value in guarded.credentials_in(response.request.headers).items():
        settings.append(("http.extraHeader", f"{name}: {value}"))
    parts = urlsplit(source)
    addresses = [f"[{each}]" if ":" in each else each for each in guarded.allowed_addresses(source)]
    if addresses and ":" not in str(parts.hostname):
        port = parts.port or (443 if parts.scheme == "https" else 80)
        settings.append(("http.curloptResolve", f"{parts.hostname}:{port}:{','.join(addresses)}"))
    return source, settings


def mirror_key(pin: PinnedRepository) -> str:
    return digest("mirror", pin.key, pin.head, pin.refs)


def warn_of_lost_refs(mirror: BareRepository, pin: PinnedRepository) -> None:
    """Branches are deleted all the time, and a build that needs one of those fails."""
    if lost := sorted(pin.refs.keys() - mirror.refs().keys()):
        events.warn(f"{pin.url} no longer has the pinned commits of {abbreviate(lost)}")


def with_newer(old: PinnedRepository, new: PinnedRepository) -> PinnedRepository:
    """The old pins stay. A branch that has moved is added under another name, for its commits."""
    moved = {
        ref.replace("refs/heads/", "refs/heads/tfbuild/", 1): object_id
        for ref, object_id in new.refs.items()
        if ref.startswith("refs/heads/") and old.refs.get(ref, object_id) != object_id
    }
    return PinnedRepository(old.url, old.secret, old.head, _sorted(new.refs | old.refs | moved))


def with_commits(pin: PinnedRepository, ids: Collection[str]) -> PinnedRepository:
    """For those that no branch or tag leads to, such as a pull request's."""
    refs = pin.refs | {f"refs/commits/{each}": each for each in ids}
    return PinnedRepository(pin.url, pin.secret, pin.head, _sorted(refs))


def _sorted(refs: dict[str, str]) -> dict[str, str]:
    return dict(sorted(refs.items()))
