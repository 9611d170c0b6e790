"""Saving the old jobs in `[tool.cibuildwheel]`, which tfbuild and the other jobs both read."""

from collections.abc import Sequence
from pathlib import Path

import tomlkit

from tfbuild.driver.other_builds import cibuildwheel_folders, committed_options
from tfbuild.migrate.old_jobs import OldJob
from tfbuild.migrate.patterns import patterns_for
from tfbuild.platforms import CPUS
from tfbuild.project.metadata import Project
from tfbuild.settings.cibuildwheel_builds import (
    BUILDS,
    DESKTOP_PLATFORMS,
    USUAL_ARCHS,
    Build,
    Selection,
    architectures,
)
from tfbuild.settings.cibuildwheel_sources import PLATFORMS, settings_file
from tfbuild.settings.editing import Table, add_override, editing, set_value

_FOR_ALL_BUILDS = ("test-skip", "build-frontend", "dependency-versions", "build-verbosity")


def table_path(project: Project) -> Path:
    found = settings_file(cibuildwheel_folders(project))
    return found[0] if found else project.folder / "pyproject.toml"


def save_jobs(project: Project, wanted: Sequence[Build], jobs: Sequence[OldJob]) -> None:
    """Afterwards the table selects `wanted` on their platforms, with the options of `jobs`."""
    path = table_path(project)
    with editing(path, "cibuildwheel") as table:
        _save_options(table, wanted, jobs)
        _widen(table, project, wanted)
    with editing(path, "cibuildwheel") as table:
        _narrow(table, project, wanted)


def skip_tests_on_rare_systems(project: Project, wanted: Sequence[Build]) -> None:
    """For a guessed test command, which has never run there. Its requirements may lack wheels."""
    rare = [
        build
        for build in wanted
        if build.group or (build.platform == "linux" and build.arch not in CPUS)
    ]
    with editing(table_path(project), "cibuildwheel") as table:
        _add_words(table, "test-skip", patterns_for(rare, set(wanted).difference(rare)))


def _platforms(builds: Sequence[Build]) -> list[str]:
    return list(dict.fromkeys(build.platform for build in builds))


def _of_platform(table: Table, platform: str) -> Table:
    if platform not in table:
        table[platform] = tomlkit.table()
    own: Table = table[platform]
    return own


def _add_words(table: Table, key: str, words: Sequence[str]) -> None:
    old = table.get(key, [])
    known = old.split() if isinstance(old, str) else list(old)
    new = [word for word in dict.fromkeys(words) if word not in known]
    if new and key in table and isinstance(old, list):
        old.extend(new)
    elif new:
        set_value(table, key, known + new)


def _widen(table: Table, project: Project, wanted: Sequence[Build]) -> None:
    """Until the table selects every wanted build, and perhaps more."""
    selections = {name: Selection(committed_options(project, name)) for name in PLATFORMS}
    if not all(selections[build.platform].wants(build.id) for build in wanted):
        # The old workflow's variables overrode these.
        for level in (table, *(table[name] for name in PLATFORMS if name in table)):
            level.pop("build", None)
            level.pop("skip", None)
    enabled = committed_options(project, "linux").patterns("enable")
    if "all" not in enabled:
        _add_words(table, "enable", [build.group for build in wanted if build.group])
    if "cpython-freethreading" in enabled and "enable" in table:  # cibuildwheel now refuses it
        kept = str(table["enable"]).split() if isinstance(table["enable"], str) else table["enable"]
        set_value(table, "enable", [str(name) for name in kept if name != "cpython-freethreading"])
    for platform in _platforms(wanted):
        archs = list(dict.fromkeys(each.arch for each in wanted if each.platform == platform))
        if set(archs) != set(_archs(project, platform)):
            set_value(_of_platform(table, platform), "archs", archs)


def _archs(project: Project, platform: str) -> list[str]:
    names = committed_options(project, platform).patterns("archs")
    return architectures(names, platform, USUAL_ARCHS[platform])


def _narrow(table: Table, project: Project, wanted: Sequence[Build]) -> None:
    """Skips what the table selects beyond the wanted builds."""
    common = []
    for platform in _platforms(wanted):
        selected = Selection(committed_options(project, platform)).builds(_archs(project, platform))
        allowed = (build for build in selected if build.is_allowed_by(project.requires_python))
        unwanted = [build for build in allowed if build not in wanted]
        if "skip" in table.get(platform, {}):
            _add_words(table[platform], "skip", patterns_for(unwanted, wanted))
        else:
            common += unwanted
    _add_words(table, "skip", patterns_for(common, wanted))


def _save_options(table: Table, wanted: Sequence[Build], jobs: Sequence[OldJob]) -> None:
    for key in dict.fromkeys(key for job in jobs for key in job.options):
        given = [job.options[key] for job in jobs if key in job.options]
        if key == "test-skip":
            _add_words(table, key, " ".join(given).split())
        elif key in _FOR_ALL_BUILDS:
            set_value(table, key, int(given[0]) if given[0].lstrip("-").isdigit() else given[0])
        elif key.endswith("-image"):
            # With several, one wheel now stands for all, and the default image builds the most.
            if len(set(given)) == 1:
                set_value(table, key, given[0])
        else:
            # Of two jobs that made one build, the first counts.
            values = {each: job.options.get(key) for job in reversed(jobs) for each in job.builds}
            _save_option(table, key, {each: values[each] for each in BUILDS if each in values})
    had_jobs = {job.platform for job in jobs}
    untried = [each for each in wanted if each.platform not in (*DESKTOP_PLATFORMS, *had_jobs)]
    if "test-command" in table:  # a desktop's cannot run there
        others = [build for build in BUILDS if build.platform not in _platforms(untried)]
        _add_words(table, "test-skip", patterns_for(untried, others))


def _save_option(table: Table, key: str, values: dict[Build, str | None]) -> None:
    """In the most general place that gives each build its value. None is for no variable."""
    overrides = table.get("overrides", [])
    is_overridden = any(key in override for override in overrides)
    is_per_platform = any(key in table.get(name, {}) for name in PLATFORMS)
    if len(set(values.values())) == 1 and not (is_overridden or is_per_platform):
        if value := next(iter(values.values())):
            set_value(table, key, value)
        return
    groups: dict[str, list[Build]] = {}
    for platform in _platforms(list(values)):
        own = {build: value for build, value in values.items() if build.platform == platform}
        is_uniform = len(set(own.values())) == 1 and not is_overridden
        for build, value in own.items():
            if value and is_uniform:
                set_value(_of_platform(table, platform), key, value)
            elif value:
                groups.setdefault(value, []).append(build)
    for value, builds in groups.items():
        others = [build for build in values if build not in builds]
        _add_override(table, " ".join(patterns_for(builds, others)), key, value)


def _add_override(table: Table, select: str, key: str, value: str) -> None:
    for override in table.get("overrides", ()):
        if override.get("select") == select and override.get(key, value) == value:
            override[key] = value
            return
    add_override(table, {"select": select, key: value})
