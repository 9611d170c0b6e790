"""`hooks.lock`: what each target's hooks ask pip and yum for. The other locks hold the pins."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.project.needs import Needs
from tfbuild.settings.requirements_in import read_requirements_text
from tfbuild.util.digests import digest
from tfbuild.util.text import read_toml

NAME = "hooks.lock"
_FORMAT = 1


class Entry(msgspec.Struct, frozen=True):
    """`inputs` is a digest of the hooks, and of the requirements files that they name."""

    inputs: str
    needs: Needs


class _Group(msgspec.Struct):
    targets: list[str]
    inputs: str
    needs: Needs


def hooks_of(target: Target) -> tuple[str, ...]:
    """The commands that get stand-ins for package managers."""
    settings = target.settings
    tests = settings.test_command if test_command_installs(target) else ""
    return settings.before_all, settings.before_build, settings.before_test, tests


def test_command_installs(target: Target) -> bool:
    """Tests may look for pip and skip without it, so only a command that names it gets one."""
    return "pip" in target.settings.test_command


def inputs_of(target: Target, needs: Needs, root: Path) -> str:
    files = [root / name for name in (needs.before_all + needs.build + needs.test).files]
    texts = [read_requirements_text(file).split() if file.is_file() else None for file in files]
    return digest(hooks_of(target), texts)[:8]


def read(path: Path) -> dict[str, Entry]:
    """By target id."""
    document = read_toml(path)
    if document.get("format") != _FORMAT:
        raise UsageError(f"{path} is not a hooks lock of format {_FORMAT}", "upgrade tfbuild")
    try:
        groups = msgspec.convert(document.get("hooks", []), list[_Group])
    except msgspec.ValidationError as error:
        hint = "restore the file, or delete it and run `tfbuild lock`"
        raise UsageError(f"{path}: {error}", hint) from None
    return {name: Entry(group.inputs, group.needs) for group in groups for name in group.targets}


def render(entries: Mapping[str, Entry]) -> str:
    """Targets that ask for the same share a table."""
    import tomlkit

    grouped: dict[Entry, list[str]] = {}
    for name, entry in sorted(entries.items()):
        grouped.setdefault(entry, []).append(name)
    tables = []
    for entry, names in grouped.items():
        needs = _without_empty(msgspec.to_builtins(entry.needs))
        if entry.needs.before_all_pins:
            needs["before_all_pins"] = tomlkit.string(
                f"\n{entry.needs.before_all_pins}", literal=True, multiline=True
            )
        tables.append({"targets": names, "inputs": entry.inputs, "needs": needs})
    return "# Written by `tfbuild lock`.\n" + tomlkit.dumps({"format": _FORMAT, "hooks": tables})


def _without_empty(table: Mapping[str, object]) -> dict[str, object]:
    inner = {
        key: _without_empty(each) if isinstance(each, dict) else each for key, each in table.items()
    }
    return {key: each for key, each in inner.items() if each}
