"""`tfbuild init`."""

import posixpath
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.lock.update import Updater
from tfbuild.driver.request import Request, open_request
from tfbuild.errors import Error
from tfbuild.generate.files import apply, changes, is_generated, kinds_in_use
from tfbuild.generate.repository import GITLAB_CI, Repository
from tfbuild.locks.upgrade import Upgrade
from tfbuild.migrate.checklist import checklist
from tfbuild.migrate.fix import save_fix
from tfbuild.migrate.gitlab_ci import include_pipeline
from tfbuild.migrate.init import Reopen, ignore_outputs, save_settings
from tfbuild.migrate.last_release import coverage
from tfbuild.migrate.migration import Migration, plan_migration
from tfbuild.platforms import host_arch
from tfbuild.settings.fixes import Fix, fixes_in
from tfbuild.settings.readers import Flag
from tfbuild.util import process
from tfbuild.util.redaction import redact


@options.settings_command("init")
@click.argument(
    "source", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--hosted",
    is_flag=True,
    help="For GitHub's own runners: no Dockerfiles, no bazelrc, and a nightly only if asked for. "
    "It is the default if the repository's workflows use no others.",
)
def command(source: Path, hosted: bool, flags: list[Flag]) -> None:
    """Save the settings given here and those of the old workflows, then lock and generate.

    The next release gets the kinds of file that the latest published one has.

    Example: tfbuild init --py 3.12,3.13 --library yaml
    """
    with options.open_cache() as cache:
        asked = open_request(source, "init", flags, cache)
        of_machine = [flag for flag in flags if flag.spec.topic == "run"]
        reopen = partial(open_request, source, flags=of_machine, cache=cache)
        is_first = not kinds_in_use(asked)
        migration = plan_migration(asked) if is_first else None
        for tool, path in save_settings(asked, reopen, migration, hosted=hosted).items():
            click.echo(f"wrote [tool.{tool}] in {path.name}")
        if ignore_outputs(source, asked.settings.output_dir):
            click.echo("added the output folder and .tfbuildrc.user to .gitignore")
        _lock(reopen)
        request = reopen("generate")
        _generate(request)
        if migration:
            for line in closing_lines(request, migration):
                click.echo(redact(line))
        first = request.targets()[0]
    words = ["tfbuild", "wheel", *([] if source == Path() else [str(source)])]
    click.echo(f"next: {shlex.join([*words, '--fix', '--py', first.python.name])}")


def _lock(reopen: Reopen) -> None:
    """A backend may need a library or a tool even to tell its requirements."""
    tried: set[Fix] = set()
    while True:
        request = reopen("lock")
        targets = request.targets()
        if not request.locks.problems(targets, host_arch()):
            return
        try:
            updater = Updater(request.locks, request.settings, request.cache, Upgrade())
            updater.update(targets, whole=True)
        except Error as error:
            fix = next(iter(fixes_in(error.hint)), None)
            if fix is None or fix in tried:
                raise
            tried.add(fix)
            process.resume()
            save_fix(request, fix)
            click.echo(f"saved in [tool.tfbuild]: {fix.setting} {fix.value}")
        else:
            click.echo(f"wrote locks in {request.settings.lock_dir}/")
            return


def closing_lines(request: Request, migration: Migration) -> Iterator[str]:
    if migration.old_files:
        yield f"once a rehearsal passes, remove the wheel jobs of {', '.join(migration.old_files)}"
    if migration.release:
        yield from coverage(request, migration.release)
    if migration.unread:
        yield "left to check:"
        yield from (f"  - {text}" for text in migration.unread)


def _generate(request: Request) -> None:
    pending = list(changes(request, request.settings.generate))
    theirs = [each for each in pending if each.old is not None and not is_generated(each.old)]
    apply([each for each in pending if each not in theirs], request.project.source.home)
    for folder in dict.fromkeys(_top_folder(each.name) for each in pending if each not in theirs):
        click.echo(f"wrote files in {folder}/")
    for each in theirs:
        click.echo(f"kept your own {each.name}")
    if "workflows" in request.settings.generate and len(pending) > len(theirs):
        repository = Repository.of(request.project.source.home)
        if request.settings.ci == "gitlab" and include_pipeline(repository):
            click.echo(f"added the pipeline to {GITLAB_CI}")
        click.echo("\n".join(checklist(request)))


def _top_folder(name: str) -> str:
    return posixpath.dirname(name) if name.startswith("../") else name.partition("/")[0]
