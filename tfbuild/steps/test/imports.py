"""The import test: a wheel's packages, modules and commands load with its own dependencies."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tfbuild.errors import CommandFailed, abbreviate
from tfbuild.settings.config import matches
from tfbuild.settings.model import Settings
from tfbuild.steps.records import TestRecord
from tfbuild.steps.test.undeclared import CHECK, Lack, check_lacking
from tfbuild.steps.workspace import environments
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels import importable, layout
from tfbuild.wheels.findings import Finding, error, require_clean, waived, warning
from tfbuild.wheels.wheel import Wheel

_SCRIPT = Path(__file__).with_name("inside") / "import_modules.py"
_NOTES = "notes"
_HINT = (
    "users would get this error, as the test has the wheel's own dependencies alone; only if a "
    "module is never imported by itself, set `before-import`, or name it in `skip-import`"
)
_BUILT_WITH_NUMPY_1 = re.compile(
    r"compiled using NumPy 1\.x|numpy\.dtype size changed.*Expected 96|_ARRAY_API not found"
    r"|numpy\.core\.multiarray failed to import|compiled against ABI version 0x1000009"
)
_NUMPY_HINT = (
    "it was compiled against NumPy 1, and does not load with NumPy 2; require numpy>=2 in "
    "build-system.requires, which serves both, or numpy<2 in the dependencies"
)


class _Note(msgspec.Struct):
    kind: str
    name: str
    package: str = ""
    failed: str = ""


def import_test(space: Workspace, wheel: Wheel, tests: TestRecord, cwd: str) -> None:
    """Raises if users could not import the wheel. Adds its modules and findings to `tests`."""
    settings = space.target.settings
    names = names_to_import(wheel, settings)
    tests.modules = [name for name in names if name in wheel.modules]
    with _own_dependencies_only(space, wheel) as has_hidden:
        try:
            notes = import_each(space, wheel, names, cwd)
            findings = list(findings_of(space, wheel, names, notes))
            unproven = [note.name for note in notes if note.kind == "lacking"]
        except CommandFailed:
            if not (has_hidden and CHECK in settings.waive):
                raise
            findings = [
                error(CHECK, "the wheel cannot be imported with its own dependencies alone")
            ]
            unproven = list(names)
    findings = waived(findings, settings.waive)
    require_clean(findings)
    tests.findings += findings
    if has_hidden and unproven:  # the tests' requirements may have what those need
        import_each(space, wheel, {name: names[name] for name in unproven}, cwd)


def names_to_import(wheel: Wheel, settings: Settings) -> dict[str, str]:
    """With the installed file of each that is an extension module."""

    def is_wanted(name: str) -> bool:
        return not matches(settings.skip_import, name.partition(":")[0])

    files = {name: layout.installed_path(member) for name, member in wheel.modules.items()}
    names = {name: file for name, file in files.items() if is_wanted(name)}
    packages = importable.top_level_packages(wheel)
    # Such a package is imported with its modules, or skipped with them.
    with_modules = {
        package for package in packages if any(_is_within(name, package) for name in files)
    }
    skipped = [
        module for module in with_modules if not any(_is_within(name, module) for name in names)
    ]
    others = [package for package in packages if package not in with_modules]
    for command in importable.commands(wheel):
        if not any(_is_within(command.partition(":")[0], package) for package in skipped):
            others.append(command)
    return names | dict.fromkeys(filter(is_wanted, others), "")


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def import_each(space: Workspace, wheel: Wheel, names: Mapping[str, str], cwd: str) -> list[_Note]:
    """Raises CommandFailed, unless all that fails is for lack of a package."""
    before = space.target.settings.before_import
    request = {"names": names, "own": sorted(wheel.top_level_names), "before": before}
    space.write("imports.json", json.dumps(request))
    space.write(_NOTES, "")
    try:
        space.check_call("the import test", (paths.INTERPRETER, space.provide(_SCRIPT)), cwd)
    except CommandFailed as failure:
        has_numpy_2 = any(pin.name == "numpy" and pin.version >= "2" for pin in space.action.pins)
        if has_numpy_2 and _BUILT_WITH_NUMPY_1.search(failure.log_excerpt):
            failure.hint = _NUMPY_HINT
        if not failure.hint or "test-requires" in failure.hint:  # which this test does not get
            failure.hint = _HINT
        raise
    notes = []
    for line in space.read(_NOTES).splitlines():
        with suppress(msgspec.DecodeError):  # the wheel's code could have written anything
            notes.append(msgspec.json.decode(line, type=_Note))
    return [note for note in notes if note.name in names]


def findings_of(
    space: Workspace, wheel: Wheel, names: Mapping[str, str], notes: list[_Note]
) -> Iterator[Finding]:
    project = space.context.optional_project
    lacks = [Lack(note.name, note.package, note.failed) for note in notes if note.kind == "lacking"]
    yield from check_lacking(wheel, lacks, names, project.build_requires if project else ())
    if flushing := [note.name for note in notes if note.kind == "flushed"]:
        yield error(
            "flush-to-zero",
            f"importing {abbreviate(flushing)} turns on flush-to-zero for the whole process",
            "link without -ffast-math, -Ofast and -mdaz-ftz; to keep it, waive flush-to-zero",
        )
    if locking := [note.name for note in notes if note.kind == "gil"]:
        yield warning(
            "gil",
            f"importing {abbreviate(locking)} turns the GIL back on",
            "if the code is safe without it, declare Py_MOD_GIL_NOT_USED; if not, skip this Python",
        )


@contextmanager
def _own_dependencies_only(space: Workspace, wheel: Wheel) -> Iterator[bool]:
    """Takes what only the tests require out of the venv. Yields whether there is any such thing."""
    target = space.target
    prefix = space.root.mounts[paths.REQUIREMENTS].host
    installed = InstalledWheels(prefix, target)
    supplied = (line for lines in space.toolchain.requirements.values() for line in lines)
    own = installed.required_by([*wheel.requirements, *target.settings.supplied_by, *supplied])
    if own == installed.by_name.keys():
        yield False
        return
    site = f"{paths.REQUIREMENTS}/{target.python.site_packages}"
    kept: set[str] = set()
    for file in (file for name in own for file in installed.by_name[name].files):
        path = posixpath.normpath(f"{site}/{file}")
        while path not in kept:
            kept.add(path)
            path = posixpath.dirname(path)
    environments.unlink_from(space.venv, prefix, paths.REQUIREMENTS, kept)
    yield True
    environments.link_into(space.venv, prefix, paths.REQUIREMENTS)
