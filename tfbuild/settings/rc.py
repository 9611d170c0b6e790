"""The reader for `.tfbuildrc` and `.tfbuildrc.user`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tfbuild.errors import UsageError, nearest
from tfbuild.settings import bazelrc, kinds
from tfbuild.settings.commands import INHERIT_BUILD, TAKES, takes
from tfbuild.settings.config import USER_FILE
from tfbuild.settings.model import Spec, find_spec, specs
from tfbuild.settings.readers import CONFIG, Flag

_SHARED_LEVELS = ("always", "common", "build")


def read_rc(root: Path, command: str, given: Sequence[Flag]) -> tuple[list[Flag], list[Flag]]:
    """The files' flags, and the command line's with each --config expanded in its place."""
    files = [path for path in (root / ".tfbuildrc", root / USER_FILE) if path.is_file()]
    words = [word for path in files for word in bazelrc.read(path, root, (*_SHARED_LEVELS, *TAKES))]
    # `config` shows what `wheel` would use.
    own = ["wheel", "config"] if command == "config" else [command]
    inherited = _SHARED_LEVELS if command in INHERIT_BUILD else ("always", "common")
    levels = [*inherited, *own]
    expansion = bazelrc.Expansion(words, levels, _takes_value)
    options = (bazelrc.Option(f"--{flag.spec.name}", flag.value, flag.origin) for flag in given)
    from_files, from_flags = (list(_flags(half, command)) for half in expansion.options(options))
    if expansion.targets:
        word = expansion.targets[0]
        raise UsageError(
            f"{word.file}:{word.line}: {word.text} is not a flag", "write --name=value"
        )
    return from_files, from_flags


def _lookup(flag: str) -> tuple[Spec | None, bool]:
    """The setting, and whether the flag negates it."""
    name = flag.removeprefix("--")
    for spec in specs().values():
        if flag == spec.short:
            return spec, False
        if spec.is_switch and name.replace("_", "-") in (spec.negation, f"no{spec.name}"):
            return spec, True
    return find_spec(name) if flag.startswith("--") else None, False


def _takes_value(flag: str) -> bool:
    spec = _lookup(flag)[0]
    return bool(spec and not spec.is_switch)


def _flags(options: Sequence[bazelrc.Option], command: str) -> Iterator[Flag]:
    for option in options:
        spec, negated = _lookup(option.flag)
        if spec is None:
            hint = nearest(option.flag, (f"--{name}" for name in (*specs(), CONFIG.name)))
            raise UsageError(
                f"{option.origin}: unknown flag {option.flag}", hint or "only settings go here"
            )
        if option.command in ("always", command) and not takes(command, spec):
            raise UsageError(
                f"{option.origin}: {command} does not take {option.flag}", "use `common`"
            )
        value = "true" if option.value is None else option.value
        if negated:
            value = "false" if _is_true(value) else "true"
        yield Flag(spec, value, option.origin, from_file=bool(option.command))


def _is_true(value: str) -> bool:
    try:
        return kinds.boolean(value)
    except ValueError:
        return True
