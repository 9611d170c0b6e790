"""Reading the requirement locks of tfbuild 0.1 as today's. They have no `asked` line.

0.1 went by words in the build's scripts, put hooks' pip requirements in with the others, gave yum
nothing, and ran cibuildwheel's before-all at the start of each before-build.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfbuild.locks.declared import declared_statically
from tfbuild.locks.fingerprint import BOUNDS, fingerprint
from tfbuild.locks.hooks_lock import hooks_of
from tfbuild.locks.inputs import Kind
from tfbuild.locks.lockfile import Lock
from tfbuild.locks.pin import Pin
from tfbuild.locks.project_sources import sources_of
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.needs import Need, Needs
from tfbuild.project.source import read_pyproject
from tfbuild.toolchain import distribution_packages


def is_of_0_1(build_lock: Lock, arch: str) -> bool:
    return arch in build_lock.inputs and arch not in build_lock.asked


def migrated_inputs(lock: Lock, kind: Kind, project: Project, target: Target) -> dict[str, str]:
    """The digests that `tfbuild lock` would have recorded. Those that were stale stay so."""
    arch = target.platform.arch
    recorded = dict(lock.inputs[arch])
    current = fingerprint(kind, project, target)
    has_files = kind != "build" and declared_statically(project) is None
    files = _named_files(project) if has_files else []
    as_of_0_1 = fingerprint(kind, project, target, _scripts(project), files)
    still_valid = {name for name, _ in as_of_0_1.items() & recorded.items()}
    if "pip" in " ".join(hooks_of(target)):  # builds check the pins against these
        still_valid |= {"build-requires", "test-requires"}
    sources = sources_of(project, target, for_tests=kind != "build")
    if BOUNDS not in recorded and all(sources.allows(pin, target) for pin in lock.pins_for(arch)):
        still_valid.add(BOUNDS)
    kept = {name: value for name, value in recorded.items() if name not in still_valid}
    return kept | {name: value for name, value in current.items() if name in still_valid}


def migrated_target(target: Target, build: Sequence[Pin], tests: Sequence[Pin]) -> Target:
    """The settings and needs with which the target builds as it did, from these pins."""
    settings = target.settings
    if not any(hooks_of(target)):
        return target
    if target.shares_before_all:
        both = filter(None, (f"(\n{settings.before_all}\n)", settings.before_build))
        settings = replace(
            settings, before_all="", before_all_files=(), before_build=" && ".join(both)
        )
    return replace(target, settings=settings, needs=needs_of_0_1(build, tests))


def needs_of_0_1(build: Sequence[Pin], tests: Sequence[Pin]) -> Needs:
    return Needs(
        build=Need(installed=tuple(pin.requirement for pin in build)),
        test=Need(installed=tuple(pin.requirement for pin in tests)),
        unlocked=tuple(distribution_packages.all_names()),
    )


def _scripts(project: Project) -> list[str]:
    """The files that can compute requirements, if they speak of any."""
    files = [project.folder / "setup.py", project.folder / "setup.cfg"]
    module = project.backend.partition(":")[0].replace(".", "/")
    for folder in project.backend_path:
        files += [project.folder / folder / f"{module}{end}" for end in (".py", "/__init__.py")]
    return [text for text in map(_text, files) if "require" in text]


def _named_files(project: Project) -> list[str]:
    """Lists of requirements that the build's own files point to."""
    tools = read_pyproject(project.folder).get("tool")
    backends = (
        {k: v for k, v in tools.items() if k not in ("tfbuild", "cibuildwheel")}
        if isinstance(tools, dict)
        else {}
    )
    text = " ".join([*_scripts(project), repr(backends)])
    names = sorted(set(re.findall(r"\w[\w./-]*\.(?:txt|in)\b", text)))
    return [_text(project.folder / name) for name in names if "req" in name or "dep" in name]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
