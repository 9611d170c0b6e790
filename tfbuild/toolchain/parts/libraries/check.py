"""Refusing, before anything is compiled, a library that cannot run under the tag."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.plan import Target
from tfbuild.toolchain import provenance
from tfbuild.toolchain.layer import FolderOf, Layer
from tfbuild.wheels.elf import Elf, read_elf
from tfbuild.wheels.policy import Policy, build_policy, glibc_advice


def refuse_too_new(target: Target, layer: Layer, folder_of: FolderOf) -> None:
    """A named package is refused only if none of its shared libraries can run."""
    from rattler import MatchSpec

    folder, policy = folder_of(layer), build_policy(target.platform)
    named = {MatchSpec(spec).name.normalized for spec in target.settings.library}
    for origin in provenance.origins(folder):
        if origin.component.name not in named:
            continue
        needs = list(_too_new_for_each(origin, folder, policy))
        if needs and all(needs):
            least = min(needs)
            raise Error(
                f"library {origin.component.name} {origin.component.version} needs "
                f"{', '.join(version for _, version in least)}, which {policy.platform.tag} "
                "does not allow",
                f"{glibc_advice(policy.platform.arch, least)}; or pick an older version, or "
                "build it in before-all",
            )


def _too_new_for_each(
    origin: provenance.Origin, folder: Path, policy: Policy
) -> Iterator[list[tuple[str, str]]]:
    """For each shared library of the package, the symbol versions that the tag does not allow."""
    in_lib = (file for file in origin.libraries if posixpath.dirname(file) == "lib")
    for file in {(folder / file).resolve() for file in in_lib}:
        if elves := list(_with_dependencies(file, folder / "lib", set())):
            versions = {pair for elf in elves for pair in elf.versions}
            yield sorted(pair for pair in versions if not policy.allows_version(*pair))


def _with_dependencies(file: Path, folder: Path, seen: set[Path]) -> Iterator[Elf]:
    if file not in seen and file.is_file() and (elf := read_elf(file)):
        seen.add(file)
        yield elf
        for library in elf.needed:
            yield from _with_dependencies(folder / library, folder, seen)
