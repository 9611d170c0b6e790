"""What one command line of rustc says."""

from __future__ import annotations

import os
from collections.abc import Iterator

_LINKED_KINDS = {"bin", "cdylib", "dylib", "proc-macro", "staticlib"}
_LONG_NAMES = {"--codegen": "-C"}


class Call:
    """rustc's arguments, and the variables in which cargo describes the crate."""

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self._options = list(_options(arguments))
        self.name = self.last("--crate-name")
        self.package_folder = os.environ.get("CARGO_MANIFEST_DIR", "")
        self.kinds = {kind for each in self.values("--crate-type") for kind in each.split(",")}

    def values(self, option: str) -> list[str]:
        return [value for name, value in self._options if name == option]

    def last(self, option: str) -> str:
        values = self.values(option)
        return values[-1] if values else ""

    @property
    def codegen(self) -> dict[str, str]:
        """The -C options."""
        pairs = (each.partition("=") for each in self.values("-C"))
        return {name.replace("_", "-"): value for name, _, value in pairs}

    @property
    def is_query(self) -> bool:
        return any(
            word.startswith(("--print", "--version", "-V", "-vV")) for word in self.arguments
        )

    @property
    def is_from_cargo(self) -> bool:
        """Build scripts call rustc too, to probe it."""
        return bool(self.last("--out-dir")) and self.name == os.environ.get("CARGO_CRATE_NAME")

    @property
    def is_published(self) -> bool:
        """Whether the crate is from a registry or a repository, and not the project's own."""
        return os.path.exists(f"{self.package_folder}/.cargo-checksum.json")

    @property
    def links(self) -> bool:
        return not self.kinds or not self.kinds.isdisjoint(_LINKED_KINDS)

    @property
    def runs_in_build(self) -> bool:
        """Whether it is a macro or a build script, which no wheel holds."""
        return "proc-macro" in self.kinds or self.name.startswith("build_script_")

    @property
    def externs(self) -> list[str]:
        """The files of the crates that it uses directly."""
        return [each.partition("=")[2] for each in self.values("--extern") if "=" in each]

    @property
    def native_folders(self) -> list[str]:
        """Where it looks for C libraries."""
        folders = (each for each in self.values("-L") if not each.startswith("dependency="))
        return [folder.rpartition("=")[2] for folder in folders]

    def output(self, pattern: str) -> str:
        """The path of an output, such as `lib{}.rlib`."""
        stem = self.name + self.codegen.get("extra-filename", "")
        return os.path.join(self.last("--out-dir"), pattern.format(stem))


def _options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, or with the next word if it has none of its own."""
    for word, following in zip(arguments, [*arguments[1:], ""]):
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            yield _LONG_NAMES.get(name, name), value if equals else following
        elif word.startswith("-"):
            yield word[:2], word[2:] or following
