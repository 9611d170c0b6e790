"""`tfbuild image`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from tfbuild.cli import options
from tfbuild.driver.request import Request, open_request
from tfbuild.errors import UsageError
from tfbuild.executors.docker import context
from tfbuild.executors.docker.engine import LOCK, Engine, read_image_pins, render_image_pins
from tfbuild.executors.docker.executor import remove_abandoned
from tfbuild.executors.docker.images import STAGE_OF_ROLE, Image
from tfbuild.files import replacing_folder, write_atomically
from tfbuild.network import Network
from tfbuild.settings.model import Settings
from tfbuild.settings.readers import Flag
from tfbuild.toolchain.store import Store


@click.group("image")
def command() -> None:
    """Build, push and pin the runner and test images.

    Example: tfbuild image build --arch x86_64
    """


def _subcommand(name: str) -> Callable[[Callable[..., Any]], None]:
    def add(function: Callable[..., Any]) -> None:
        decorated = options.project_option(options.only_option(function))
        command.add_command(options.settings_command(name, takes="image")(decorated))

    return add


@contextmanager
def _opened(
    source: Path | None, only: tuple[str, ...], flags: list[Flag]
) -> Iterator[tuple[Request, list[Image], Store]]:
    with options.open_cache() as cache:
        request = open_request(source or Path(), "image", flags, cache)
        with request.start(request.targets(only)) as run:
            yield request, run.machine.images.all(), run.machine.store


def _stages(images: list[Image]) -> list[tuple[Image, str]]:
    return [(image, stage) for image in images for stage in STAGE_OF_ROLE.values()]


def _registry(request: Request) -> str:
    if request.settings.image_repository == Settings.image_repository:
        raise UsageError(
            "image-repository is not set", "set it to HOST/NAME, in a registry of yours"
        )
    return request.settings.image_repository


@_subcommand("context")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def context_command(folder: Path, **chosen: Any) -> None:
    """Write a context for plain `docker build` to DIR, which must be new or empty.

    Example: tfbuild image context /tmp/context && docker build /tmp/context
    """
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty", "name a new folder")
    with _opened(**chosen) as (_, images, store), replacing_folder(folder) as staging:
        stages = [stage for image in images for stage in image.stages]
        context.write_folder(context.entries(images, stages, store), staging)
    click.echo("\n".join(str(folder / f"{image.name}.Dockerfile") for image in images))


@_subcommand("build")
def build(**chosen: Any) -> None:
    """Build the images that the engine lacks. Each is tagged with a digest of its inputs.

    Example: tfbuild image build --py 3.11
    """
    with _opened(**chosen) as (request, images, store):
        engine = Engine(store)
        for image, stage in _stages(images):
            click.echo(engine.build(image, stage, request.settings.image_repository))


@_subcommand("push")
def push(**chosen: Any) -> None:
    """Push the images, building any that are missing.

    Example: tfbuild image push --image-repository registry.example.org/team/builders
    """
    with _opened(**chosen) as (request, images, store):
        repository = _registry(request)
        engine = Engine(store)
        for image, stage in _stages(images):
            name = engine.build(image, stage, repository)
            engine.push(name)
            click.echo(name)


@_subcommand("pin")
def pin(**chosen: Any) -> None:
    """Record the images' registry digests in containers/images.lock.

    Example: tfbuild image pin --image-repository registry.example.org/team/builders
    """
    with _opened(**chosen) as (request, images, store):
        repository = _registry(request)
        engine = Engine(store)
        path = request.project.source.home / LOCK
        tags = [image.tag(stage) for image, stage in _stages(images)]
        pins = {tag: engine.pinned_name(f"{repository}:{tag}") for tag in tags}
        replaced = {tag.rpartition("-")[0] for tag in tags}
        others = {
            tag: name
            for tag, name in read_image_pins(path).items()
            if tag.rpartition("-")[0] not in replaced
        }
        write_atomically(path, render_image_pins(others | pins))
    click.echo("\n".join(pins.values()))


@command.command()
def clean() -> None:
    """Remove the containers that your own dead runs left, and no others.

    Example: tfbuild image clean
    """
    with options.open_cache() as cache:
        click.echo(f"removed {remove_abandoned(Engine(Store(cache, Network())))} containers")
