"""Readers for `[tool.tfbuild]`, `TFBUILD_*` variables and flags."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tfbuild.errors import UsageError, nearest
from tfbuild.settings import values
from tfbuild.settings.config import Assignment, Config, assign
from tfbuild.settings.kinds import List
from tfbuild.settings.model import PER_VARIANT, Spec, find_spec, specs


@dataclass(frozen=True)
class Flag:
    """One flag of the command line or of an rc file, not yet parsed."""

    spec: Spec
    value: str
    origin: str
    from_file: bool = False


# Not a setting, but a flag that keeps its place among them.
CONFIG = Spec("config", List(), "run", "Apply a named config of .tfbuildrc.", "NAME", (), False, "")


def read_table(table: object, origin: str) -> Config:
    """Reads `[tool.tfbuild]`, with its variants and overrides."""
    table = dict(expect_table(table, origin))
    overrides = table.pop("overrides", [])
    variants = expect_table(table.pop("variants", {}), f"{origin} variants")
    assignments = list(_assignments(table, origin))
    for name, settings in variants.items():
        assignments += _variant(name, settings, f"{origin} variants.{name}")
    for number, override in enumerate(overrides if isinstance(overrides, list) else [overrides], 1):
        assignments += _override(override, f"{origin} override {number}")
    return Config(tuple(assignments), tuple(variants))


def expect_table(value: object, origin: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{origin}: expected a table, not {value!r}", "write key = value lines")
    return value


def _variant(name: str, table: object, origin: str) -> Iterator[Assignment]:
    try:
        values.name(name)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}", "rename the variant") from None
    for each in _assignments(expect_table(table, origin), origin, variant=name):
        if each.spec.name not in PER_VARIANT:
            _require_per_target(each)
        yield each


def _override(override: object, origin: str) -> Iterator[Assignment]:
    table = dict(expect_table(override, origin))
    select = assign(specs()["select"], table.pop("select", ""), origin).value
    if not select:
        raise UsageError(f"{origin}: select is missing", 'add a pattern such as select = "cp39-*"')
    for each in _assignments(table, origin, select=select):
        if each.spec.name != "variant-mark":
            _require_per_target(each)
        yield each


def _require_per_target(assignment: Assignment) -> None:
    if assignment.spec.is_per_run:
        raise UsageError(
            f"{assignment.origin}: {assignment.spec.name} holds for a whole run",
            "set it in [tool.tfbuild] itself; `skip` leaves targets out",
        )


def _assignments(table: Mapping[str, object], origin: str, **scope: Any) -> Iterator[Assignment]:
    for key, value in table.items():
        spec = find_spec(key)
        if spec is None:
            hint = nearest(key, [*specs(), "overrides", "variants"])
            raise UsageError(f"{origin}: unknown key {key}", hint or "see `tfbuild config`")
        yield assign(spec, value, origin, **scope)


def read_variables(environ: Mapping[str, str]) -> Config:
    return Config(
        tuple(
            assign(spec, environ[spec.variable], spec.variable, from_file=False)
            for spec in specs().values()
            if environ.get(spec.variable, "").strip()
        )
    )


def read_flags(flags: Iterable[Flag]) -> Config:
    """A repeated flag adds to its list, but a later line of a file picks the matrix anew."""
    assignments = []
    seen: dict[str, str] = {}
    for flag in flags:
        spec = flag.spec
        anew = spec.topic == "matrix" and seen.get(spec.name) != flag.origin
        adds = spec.accumulates or (spec.kind.repeats and spec.name in seen and not anew)
        mode = "append" if adds else "replace"
        assignments.append(
            assign(spec, flag.value, flag.origin, flag=True, mode=mode, from_file=flag.from_file)
        )
        seen[spec.name] = flag.origin
    return Config(tuple(assignments))
