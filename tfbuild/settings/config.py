"""All that the sources said, in order of precedence, folded into one target's settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from tfbuild.errors import UsageError
from tfbuild.settings import braces
from tfbuild.settings.model import Settings, Spec
from tfbuild.util import events

USER_FILE = ".tfbuildrc.user"
Mode = Literal["replace", "append"]


@dataclass(frozen=True)
class Assignment:
    """One source's value for one setting, and the targets that it is for."""

    spec: Spec
    value: Any
    origin: str
    mode: Mode = "replace"
    select: tuple[str, ...] = ()
    variant: str = ""
    from_file: bool = True
    from_cibuildwheel: bool = False


def assign(
    spec: Spec, value: object, origin: str, *, flag: bool = False, **rest: Any
) -> Assignment:
    """Parses a value. A bad one raises UsageError, which names `origin`."""
    try:
        parsed = spec.kind.parse_flag(str(value)) if flag else spec.kind.parse(value)
    except ValueError as error:
        cause, _, hint = str(error).partition("; ")
        if "; " in str(value):  # the semicolon is the value's own, as before a marker
            cause = str(error)
            hint = ""
        raise UsageError(f"{origin}: {spec.name}: {cause}", hint or spec.help) from None
    rest.setdefault("mode", "append" if spec.accumulates else "replace")
    return Assignment(spec, parsed, origin, **rest)


def matches(patterns: Iterable[str], identifier: str) -> bool:
    """Whether any of the globs, which may have braces, matches."""
    for pattern in patterns:
        try:
            expanded = braces.expand(pattern)
        except ValueError as error:
            cause, _, hint = str(error).partition("; ")
            raise UsageError(f"{pattern[:60]}: {cause}", hint) from None
        if any(fnmatchcase(identifier, each) for each in expanded):
            return True
    return False


@dataclass(frozen=True)
class Config:
    """Assignments from lowest precedence to highest."""

    assignments: tuple[Assignment, ...] = ()
    variants: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # on what a source said that does not carry over

    def report_notes(self) -> None:
        for note in self.notes:
            events.warn(note)

    def __add__(self, higher: "Config") -> "Config":
        variants = tuple(dict.fromkeys(self.variants + higher.variants))
        return Config(self.assignments + higher.assignments, variants, self.notes + higher.notes)

    def resolve(self, ids: tuple[str, ...] = (), variants: tuple[str, ...] = ()) -> Settings:
        """The settings of the target known by `ids`; without any, those common to all."""
        chosen: dict[str, Any] = {}
        for each in self._applying(ids, variants):
            earlier = chosen.get(each.spec.attribute, each.spec.default)
            if each.mode == "append":
                chosen[each.spec.attribute] = each.spec.kind.merge(earlier, each.value)
            else:
                chosen[each.spec.attribute] = each.value
            # Under cibuildwheel an image is no limit, as auditwheel adds the older tags.
            if each.spec.name == "glibc" and not each.from_cibuildwheel:
                chosen.setdefault("older_tag", False)
        return Settings(**chosen)

    def origins(self, name: str) -> list[str]:
        """The sources that contribute to a setting's value."""
        origins: list[str] = []
        for each in self._applying((), ()):
            if each.spec.name == name:
                origins = [each.origin] if each.mode == "replace" else [*origins, each.origin]
        return list(dict.fromkeys(origins))

    def values_of(self, name: str) -> list[Any]:
        """Each value that a source gives a setting, for whichever targets."""
        return [assignment.value for assignment in self.assignments if assignment.spec.name == name]

    def own(self) -> "Config":
        """Without what was read from cibuildwheel's settings."""
        kept = (each for each in self.assignments if not each.from_cibuildwheel)
        return Config(tuple(kept), self.variants)

    def committed(self) -> "Config":
        """What every clone of the project has: no flags, variables or user's file."""
        kept = (
            each for each in self.assignments if each.from_file and USER_FILE not in each.origin
        )
        return Config(tuple(kept), self.variants)

    def as_files_say(self) -> "Config":
        """Without the flags and variables that narrow a matrix which the files have set."""
        in_files = {assignment.spec.name for assignment in self.assignments if assignment.from_file}
        if self.variants:
            in_files.add("variant")
        kept = tuple(
            assignment
            for assignment in self.assignments
            if assignment.from_file
            or assignment.spec.topic != "matrix"
            or assignment.spec.name not in in_files
        )
        return replace(self, assignments=kept)

    def _applying(self, ids: tuple[str, ...], variants: tuple[str, ...]) -> Iterator[Assignment]:
        for assignment in self.assignments:
            selected = not assignment.select or any(
                matches(assignment.select, known) for known in ids
            )
            if selected and (not assignment.variant or assignment.variant in variants):
                yield assignment
