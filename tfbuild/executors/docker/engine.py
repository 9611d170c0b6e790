"""The Docker engine: building, pushing, pulling and pinning images."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import docker
import requests
from docker.context import ContextAPI
from docker.errors import DockerException, NotFound

from tfbuild.errors import Error, UsageError
from tfbuild.executors.docker import context
from tfbuild.executors.docker.images import Image
from tfbuild.network import Network, offline_error
from tfbuild.toolchain.store import Store
from tfbuild.util import events, process
from tfbuild.util.digests import sha256_of
from tfbuild.util.text import read_toml

LOCK = "containers/images.lock"
_FORMAT = 1
_BASE_REPOSITORY = "tfbuild-base"
_TIMEOUT_SECONDS = 3600


@contextmanager
def docker_errors(what: str, hint: str = "") -> Iterator[None]:
    """Turns the Docker client's exceptions into an Error that says it cannot do `what`."""
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        process.check_cancelled()
        raise Error(
            f"cannot {what}: {getattr(error, 'explanation', None) or error}", hint
        ) from None


def read_image_pins(path: Path) -> dict[str, str]:
    """From an image's tag to its name by registry digest."""
    if not path.is_file():
        return {}
    document = read_toml(path)
    if document.get("format") != _FORMAT or not isinstance(document.get("images"), dict):
        raise UsageError(f"{path} is not an image lock of format {_FORMAT}", "upgrade tfbuild")
    return {tag: str(reference) for tag, reference in document["images"].items()}


def render_image_pins(pins: Mapping[str, str]) -> str:
    lines = [f"{json.dumps(tag)} = {json.dumps(pins[tag])}" for tag in sorted(pins)]
    return "\n".join(
        ["# Written by `tfbuild image pin`.", f"format = {_FORMAT}", "", "[images]", *lines, ""]
    )


class Engine:
    """A connection to the local Docker engine."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with docker_errors("reach Docker", "start Docker and join its group, or set DOCKER_HOST"):
            _require_local_socket()
            self.api = docker.from_env(timeout=_TIMEOUT_SECONDS, max_pool_size=64).api

    def user(self) -> tuple[int, int]:
        """The ids that this process has in a container. To a rootless engine it is root."""
        with docker_errors("ask Docker about itself"):
            info = self.api.info()
        # Podman has a field for it.
        is_rootless = info.get("Rootless") or "name=rootless" in (info.get("SecurityOptions") or ())
        return (0, 0) if is_rootless else (os.getuid(), os.getgid())

    def has(self, reference: str) -> bool:
        """Whether the engine has this image."""
        with docker_errors(f"look for {reference}"):
            try:
                return bool(self.api.inspect_image(reference))
            except NotFound:
                return False

    def build(self, image: Image, stage: str, repository: str) -> str:
        """Returns the image's name. Its tag digests the inputs, so one that exists will do."""
        name = f"{repository}:{image.tag(stage)}"
        cache = self._store.cache
        # One at a time, as images share their first layers in the engine's cache.
        with cache.lock("images"):
            if self.has(name):
                return name
            with (
                events.activity(image.tag(stage), "build image"),
                cache.scratch() as scratch,
                docker_errors(f"build {name}"),
            ):
                context.write_tar(
                    context.entries([image], image.stages_up_to(stage), self._store),
                    scratch / "tar",
                )
                with (scratch / "tar").open("rb") as file:
                    options: dict[str, Any] = {
                        "custom_context": True,
                        "network_mode": "none",
                        "forcerm": True,
                    }
                    output = self.api.build(
                        fileobj=file, tag=name, target=stage, rm=True, decode=True, **options
                    )
                    _follow(output, f"build {name}")
        return name

    def import_base(self, links: Mapping[str, str], etc: Path | None) -> str:
        """Returns the name of an image that has only these symbolic links and this /etc."""
        cache = self._store.cache
        with cache.scratch() as scratch:
            context.write_tar(context.base_entries(links, etc, cache.folder()), scratch / "tar")
            data = (scratch / "tar").read_bytes()
            tag = sha256_of(scratch / "tar")[:16]
        name = f"{_BASE_REPOSITORY}:{tag}"
        with cache.lock("base-image"), docker_errors(f"make {name}"):
            if not self.has(name):
                self.api.import_image_from_data(data, _BASE_REPOSITORY, tag)
        return name

    def push(self, name: str) -> None:
        with events.activity(name, "push"), docker_errors(f"push {name}"):
            _follow(
                self.api.push(name, stream=True, decode=True),
                f"push {name}",
                "check image-repository, and `docker login`",
            )

    def pull(self, reference: str, network: Network) -> None:
        """Pulls the image unless the engine has it."""
        hint = f"run `docker login`, or push and pin again; without {LOCK} none is needed"
        with self._store.cache.lock("images"):
            if self.has(reference):
                return
            if network.offline:
                raise offline_error(reference)
            with (
                events.activity(reference.partition("@")[0], "pull"),
                docker_errors(f"pull {reference}", hint),
            ):
                _follow(
                    self.api.pull(reference, stream=True, decode=True), f"pull {reference}", hint
                )

    def pinned_name(self, name: str) -> str:
        """The image's name by the digest that its registry gives it."""
        with docker_errors(f"find {name} in its registry", "run `tfbuild image push` first"):
            digest = self.api.inspect_distribution(name)["Descriptor"]["digest"]
        return f"{name.rpartition(':')[0]}@{digest}"


def _require_local_socket() -> None:
    origin = "DOCKER_HOST"
    host = os.environ.get("DOCKER_HOST")
    if not host:
        origin = "the current Docker context"
        host = ContextAPI.kwargs_from_context().get("base_url")
    if host and not host.startswith(("unix://", "http+unix://")):
        hint = "builds mount this machine's folders, so name a unix:// socket in DOCKER_HOST"
        raise UsageError(f"{origin} is not a local socket", hint)


def _follow(messages: Iterable[Any], what: str, hint: str = "") -> None:
    output = ""
    for message in messages:
        process.check_cancelled()
        output = (output + message.get("stream", ""))[-1500:]
        if "error" in message:
            raise Error(f"cannot {what}: {message['error']}\n{output}".strip(), hint)
