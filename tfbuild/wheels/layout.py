"""Where a wheel's files land, and how the loader finds one from another."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tfbuild.wheels.elf import Elf

COMMANDS = "../../../bin"
_MODULE = re.compile(r"(\w+)(?:\.([\w-]+))?\.so")
_FOR_TESTS = re.compile(
    r"_*(\w+_)?(self|unit)?test(s|ing|suite|data)?(_\w*)?|conftest", re.IGNORECASE
)
_ORIGIN = re.compile(r"\$(ORIGIN\b|\{ORIGIN\})")


def installed_path(member: str) -> str:
    """Relative to site-packages. Scripts and data land outside it, where a venv has them."""
    parts = member.split("/", 2)
    if len(parts) < 3 or not parts[0].endswith(".data"):
        return member
    outside = {"platlib": "", "purelib": "", "scripts": f"{COMMANDS}/"}
    return outside.get(parts[1], "../../../") + parts[2]


def is_outside_site(member: str) -> bool:
    """Such a file lands at no fixed distance from site-packages."""
    return installed_path(member).startswith("../")


def folder_of(member: str) -> str:
    """The folder that a member is installed in, relative to site-packages."""
    return posixpath.dirname(installed_path(member)) or "."


def is_for_tests(name: str) -> bool:
    """Whether a path or a module's name is that of a test, or lies in a package of tests."""
    return any(map(_FOR_TESTS.fullmatch, re.split(r"[/.]", name)))


def is_relative(rpath_entry: str) -> bool:
    return bool(_ORIGIN.match(rpath_entry))


def expand_origin(rpath_entry: str, origin: str) -> str:
    return _ORIGIN.sub(lambda _: origin, rpath_entry)


def searched_folders(member: str, rpath: tuple[str, ...]) -> tuple[str, ...]:
    """Where the member's $ORIGIN entries lead, relative to site-packages."""
    origin = folder_of(member)
    return tuple(
        posixpath.normpath(origin + _ORIGIN.sub("", entry)) for entry in rpath if is_relative(entry)
    )


def rpath_entry(member: str, folder: str) -> str:
    """The $ORIGIN entry that leads from the member to `folder`."""
    site = "/venv/lib/python/site-packages/"
    relative = posixpath.relpath(site + folder, site + folder_of(member))
    return "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"


def abi_suffix(member: str) -> str:
    """`cpython-311-x86_64-linux-gnu` or `abi3`, if the file's name has one."""
    match = _MODULE.fullmatch(posixpath.basename(member))
    suffix = match[2] if match and match[2] else ""
    return suffix if suffix.startswith(("cpython-", "abi3")) else ""


def module_name(member: str, elf: Elf) -> str | None:
    """The name under which Python imports this file; None for a plain shared object."""
    *packages, file = installed_path(member).split("/")
    match = _MODULE.fullmatch(file)
    if not match or not all(part.isidentifier() for part in packages):
        return None
    parts = packages if match[1] == "__init__" and packages else [*packages, match[1]]
    ending = f"_{parts[-1]}"
    if not ending.isascii():
        ending = "U_" + parts[-1].encode("punycode").decode().replace("-", "_")
    has_entry = elf.exports.intersection((f"PyInit{ending}", f"PyModExport{ending}"))
    return ".".join(parts) if has_entry or (elf.is_opaque and abi_suffix(member)) else None


@dataclass
class LoadGraph:
    """Loads each top-level file of a wheel on paper, as ld.so would."""

    elves: Mapping[str, Elf]
    found: dict[str, dict[str, str]] = field(default_factory=dict)  # member -> library -> member
    scopes: dict[str, set[str]] = field(default_factory=dict)  # member -> all loaded with it

    def __post_init__(self) -> None:
        self._by_path = {installed_path(member): member for member in self.elves}
        self.by_name = {elf.soname: member for member, elf in self.elves.items() if elf.soname}
        self.by_name |= {posixpath.basename(member): member for member in self.elves}
        needed = {library for elf in self.elves.values() for library in elf.needed}
        for member in sorted(self.elves, key=lambda each: posixpath.basename(each) in needed):
            if member not in self.scopes:
                loaded = set(self._load(member))
                for each in loaded:
                    self.scopes.setdefault(each, set()).update(loaded)

    def _load(self, first: str) -> Iterator[str]:
        loaded: dict[str, str] = {}
        queue: list[tuple[str, tuple[str, ...]]] = [(first, ())]
        for member, inherited in queue:
            yield member
            elf = self.elves[member]
            own = searched_folders(member, elf.rpath)
            folders = own + inherited if elf.inherits_rpath else own
            for library in elf.needed:
                paths = (posixpath.normpath(f"{folder}/{library}") for folder in folders)
                hit = loaded.get(library) or next(filter(None, map(self._by_path.get, paths)), None)
                if hit:
                    self.found.setdefault(member, {})[library] = hit
                    if library not in loaded:
                        loaded[library] = hit
                        queue.append((hit, folders if elf.inherits_rpath else inherited))
