"""From a project's old workflows and its latest release, the settings for the next release."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tfbuild.driver.other_builds import can_build, cibuildwheel_folders, committed_options
from tfbuild.driver.request import Request
from tfbuild.errors import Error
from tfbuild.generate.repository import Repository
from tfbuild.migrate import last_release
from tfbuild.migrate.old_jobs import OldJob, old_job, package_of
from tfbuild.migrate.old_workflows import OldStep, OldWorkflows, read_old_workflows
from tfbuild.platforms import CPUS
from tfbuild.release.published import Published
from tfbuild.settings.cibuildwheel_builds import BUILDS, Build, Selection
from tfbuild.settings.cibuildwheel_sources import PLATFORMS, settings_file
from tfbuild.settings.config import matches
from tfbuild.util.redaction import is_secret_name, redact


@dataclass
class Migration:
    """What `init` found. It is empty for a project that has never been released."""

    jobs: list[OldJob] = field(default_factory=list)
    release: list[Published] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)  # those that the next release should have
    settings: dict[str, object] = field(default_factory=dict)  # for [tool.tfbuild]
    is_hosted: bool = False
    old_files: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def plan_migration(request: Request) -> Migration:
    repository = Repository.of(request.project.source.home)
    old = read_old_workflows(repository.top)
    migration = Migration(is_hosted=old.are_hosted, unread=old.unread)
    if request.settings.cibuildwheel:
        steps = list(_own_steps(request, repository, old))
        migration.old_files = list(dict.fromkeys(step.file for step in steps))
        for step in steps or _implied_steps(request):
            migration.jobs.append(old_job(step, request.project))
            migration.unread += [*migration.jobs[-1].unread, *_drop_secrets(migration.jobs[-1])]
    _read_release(request, migration)
    migration.builds = _wanted_builds(request, migration)
    migration.settings = _settings(request, migration, old)
    migration.unread = list(dict.fromkeys(migration.unread))
    return migration


def _own_steps(request: Request, repository: Repository, old: OldWorkflows) -> Iterator[OldStep]:
    """In a repository of several projects, the others' steps are not."""
    package = posixpath.normpath(posixpath.join(repository.folder, request.project.package))
    for step in old.steps:
        folder = package_of(step)
        # maturin finds a project from any folder above it, given its manifest.
        is_named = step.tool == "maturin" and f"{package}/" in step.inputs.get("args", "")
        if folder in (None, package) or is_named:
            yield step
        elif not repository.folder:
            old.unread.append(f"{step.file}: a step builds {folder}; run `tfbuild init {folder}`")


def _implied_steps(request: Request) -> Iterator[OldStep]:
    """Without a workflow: one for each platform that has a table, with this shell's variables."""
    found = settings_file(cibuildwheel_folders(request.project))
    variables = {name: value for name, value in os.environ.items() if name.startswith("CIBW_")}
    for platform in PLATFORMS if found or variables else ():
        if platform == "linux" or (found and platform in found[1]):
            is_arm = platform == "macos"
            yield OldStep("CIBW_*", "cibuildwheel", platform, is_arm, variables, {}, (), ".")


def _drop_secrets(job: OldJob) -> Iterator[str]:
    """What is saved will be committed, and shipped in the sdist."""
    for key, value in list(job.options.items()):
        names = (word.partition("=")[0] for word in value.split() if "=" in word)
        if redact(value) != value or (
            key.endswith("environment") and any(map(is_secret_name, names))
        ):
            del job.options[key]
            yield f"cibuildwheel's {key} was not saved, as it may hold a credential"


def _read_release(request: Request, migration: Migration) -> None:
    name = request.project.name
    if not name:
        migration.unread.append("the latest release: only the build can tell the project's name")
        return
    try:
        files = last_release.last_release(request)
    except Error as error:
        migration.unread.append(f"the latest release: {error.message}")
        return
    # A new project's name is often taken by a stranger's pure one.
    if last_release.has_native_wheels(files) or (files and migration.jobs):
        migration.release = files
    elif files:
        migration.unread.append(
            f"{name} {files[0].version} on the index has no compiled wheel, and may be another "
            "project; for an sdist, set `sdist = true`"
        )


def _wanted_builds(request: Request, migration: Migration) -> list[Build]:
    """The old jobs' builds, and the release's unless the project has since left them out."""
    wanted = {build for job in migration.jobs for build in job.builds}
    selections = {name: Selection(committed_options(request.project, name)) for name in PLATFORMS}
    for build in (each for file in migration.release for each in last_release.builds_of(file)):
        skips = [job.skip for job in migration.jobs if job.platform == build.platform]
        is_skipped = skips and all(matches(patterns, build.id) for patterns in skips)
        if selections[build.platform].wants(build.id) and not is_skipped:
            wanted.add(build)
    if not migration.jobs:
        wanted |= _with_other_cpythons(wanted, selections)
    allowed = (each for each in BUILDS if each.is_allowed_by(request.project.requires_python))
    return [build for build in allowed if build in wanted]


def _with_other_cpythons(builds: set[Build], selections: dict[str, Selection]) -> set[Build]:
    """A release that is older than a Python says nothing against that Python."""
    newest = max((build.minor for build in builds), default=0)
    systems = {build.system for build in builds}
    return {
        build
        for build in BUILDS
        if build.system in systems
        and build.minor > newest
        and not (build.group or build.python.endswith("t"))
        and selections[build.platform].wants(build.id)
    }


def _settings(request: Request, migration: Migration, old: OldWorkflows) -> dict[str, object]:
    settings: dict[str, object] = {}
    builds = migration.builds
    libcs = list(dict.fromkeys(build.libc for build in builds if can_build(build)))
    if "musl" in libcs:
        settings["libc"] = libcs
    if request.config.own().origins("libc"):
        libcs = list(request.settings.libc)
    if platforms := _other_platforms(builds, libcs):
        settings["other-platforms"] = platforms
    had_sdist = any(not file.tags for file in migration.release)
    if had_sdist or (migration.old_files and old.makes_sdist):
        settings["sdist"] = True
    images = (job.options.get("manylinux-x86_64-image", "") for job in migration.jobs)
    was_2014 = any("manylinux2014" in image for image in images)
    if was_2014 or last_release.was_built_on_glibc_2_17(migration.release):
        settings["glibc"] = "2.17"
    for job in migration.jobs:
        if not job.builds or any(build.arch in CPUS for build in job.builds):
            settings |= job.own
    if migration.old_files and "release" in old.triggers:
        settings["release-on"] = "release"
    return settings


def _other_platforms(builds: Sequence[Build], libcs: Sequence[str]) -> list[str]:
    others = (build for build in builds if not (can_build(build) and build.libc in libcs))
    return list(dict.fromkeys(build.platform for build in others))
