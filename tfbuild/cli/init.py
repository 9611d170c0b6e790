"""`tfbuild init`."""

import json
import posixpath
import shlex
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.lock.update import Updater
from tfbuild.driver.request import Request, open_request
from tfbuild.errors import UsageError
from tfbuild.generate.checklist import checklist
from tfbuild.generate.files import apply, changes, is_generated
from tfbuild.generate.init import add_table, ignore_outputs, suggested
from tfbuild.generate.runners import HOSTED
from tfbuild.locks.upgrade import Upgrade
from tfbuild.platforms import host_arch
from tfbuild.settings.model import specs
from tfbuild.settings.readers import Flag


@options.settings_command("init")
@click.argument(
    "source", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--hosted", is_flag=True, help="For GitHub's own runners: no Dockerfiles, no bazelrc."
)
def command(source: Path, hosted: bool, flags: list[Flag]) -> None:
    """Write a short [tool.tfbuild] with any settings given here, then lock and generate.

    Example: tfbuild init --py 3.12,3.13 --library yaml
    """
    with options.open_cache() as cache:
        request = open_request(source, "init", flags, cache)
        if hosted:
            request = open_request(source, "init", [*_hosted_flags(request, flags), *flags], cache)
        request.targets()  # refuses bad settings before they are written
        if "tfbuild" not in request.project.source.pyproject.get("tool", {}):
            add_table(source / "pyproject.toml", suggested(request))
            click.echo("wrote [tool.tfbuild] in pyproject.toml")
        saved = open_request(source, "init", _run_flags(flags), cache)
        _require_saved(request, saved)
        if ignore_outputs(source, saved.settings.output_dir):
            click.echo("added the output folder and .tfbuildrc.user to .gitignore")
        request = open_request(source, "lock", _run_flags(flags), cache)
        targets = request.targets()
        if request.locks.problems(targets, host_arch()):
            Updater(request.locks, request.settings, cache, Upgrade()).update(targets, whole=True)
            click.echo(f"wrote locks in {request.settings.lock_dir}/")
        _generate(open_request(source, "generate", _run_flags(flags), cache))
    place = [] if source == Path() else [str(source)]
    click.echo(f"next: {shlex.join(['tfbuild', 'wheel', *place, '--py', targets[0].python.name])}")


def _hosted_flags(request: Request, given: list[Flag]) -> list[Flag]:
    chosen = {"runner": HOSTED["x86_64"], "generate": "workflows"}
    if any(target.platform.arch == "aarch64" for target in request.targets()):
        chosen["arm-runner"] = HOSTED["aarch64"]
    names = chosen.keys() - {flag.spec.name for flag in given}
    return [Flag(specs()[name], chosen[name], "the command line") for name in sorted(names)]


def _run_flags(flags: list[Flag]) -> list[Flag]:
    return [flag for flag in flags if flag.spec.topic == "run"]


def _require_saved(asked: Request, saved: Request) -> None:
    flagged = {
        assignment.spec.name
        for assignment in asked.config.assignments
        if not assignment.from_file and not assignment.spec.accumulates
    }
    if differing := sorted(
        name for name in flagged if asked.settings.show()[name] != saved.settings.show()[name]
    ):
        lines = (f"{name} = {json.dumps(asked.settings.show()[name])}" for name in differing)
        raise UsageError(
            "[tool.tfbuild] exists, and init leaves it alone", f"set {', '.join(lines)} there"
        )


def _generate(request: Request) -> None:
    pending = list(changes(request, request.settings.generate))
    theirs = [each for each in pending if each.old is not None and not is_generated(each.old)]
    apply([each for each in pending if each not in theirs], request.project.source.home)
    for folder in dict.fromkeys(_top_folder(each.name) for each in pending if each not in theirs):
        click.echo(f"wrote files in {folder}/")
    for each in theirs:
        click.echo(f"kept your own {each.name}")
    if "workflows" in request.settings.generate and len(pending) > len(theirs):
        click.echo("\n".join(checklist(request)))


def _top_folder(name: str) -> str:
    return posixpath.dirname(name) if name.startswith("../") else name.partition("/")[0]
