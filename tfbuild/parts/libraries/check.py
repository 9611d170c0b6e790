"""Refusing, before anything is compiled, a library that cannot run under the tag."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.parts.libraries.recipe import RUNTIME_FOLDER
from tfbuild.plan import Target
from tfbuild.toolchain import provenance
from tfbuild.toolchain.layer import FolderOf, Layer
from tfbuild.toolchain.part import Shim
from tfbuild.wheels.elf import Elf, Import, read_elf
from tfbuild.wheels.policy import Policy, build_policy, glibc_advice, replaceable_group


def refuse_too_new(
    target: Target, layer: Layer, shims: tuple[Shim, ...], folder_of: FolderOf
) -> None:
    """A named package is refused only if none of its shared libraries can run."""
    from rattler import MatchSpec

    folder = folder_of(layer)
    policy = build_policy(target.platform)
    named = {MatchSpec(spec).name.normalized for spec in target.settings.library}
    for origin in provenance.origins(folder):
        if origin.component.name not in named:
            continue
        problems = []
        for elves in _loaded_by_each(origin, folder):
            symbols = (each for elf in elves for each in policy.too_new_imports(elf))
            refusals = (_refusal(symbol, policy, shims, folder_of) for symbol in symbols)
            problems.append(next(filter(None, refusals), None))
            if problems[-1] is None:
                break
        if problems and (problem := problems[-1]):
            raise Error(
                f"library {origin.component.name} {origin.component.version} {problem.message}",
                f"{problem.hint}; or pick an older version, or build it in before-all",
            )


def _refusal(
    symbol: Import, policy: Policy, shims: tuple[Shim, ...], folder_of: FolderOf
) -> Error | None:
    """None if repair can supply the symbol."""
    if replaceable_group(symbol.library):
        return None
    message = f"needs {symbol}, which {policy.platform.tag} does not allow"
    for shim in shims:
        if shim.library == symbol.library:
            reason = shim.refusal(folder_of, symbol)
            return Error(f"{message}: {reason.message}", reason.hint) if reason else None
    return Error(message, glibc_advice(policy.platform.arch, [(symbol.library, symbol.version)]))


def _loaded_by_each(origin: provenance.Origin, folder: Path) -> Iterator[list[Elf]]:
    """Each shared library of the package, with those of the layer that it needs."""
    in_lib = (file for file in origin.libraries if posixpath.dirname(file) == "lib")
    for file in sorted({(folder / file).resolve() for file in in_lib}):
        if elves := list(_with_dependencies(file, folder / "lib", set())):
            yield elves


def _with_dependencies(file: Path, folder: Path, seen: set[Path]) -> Iterator[Elf]:
    if file not in seen and file.is_file() and (elf := read_elf(file)):
        seen.add(file)
        yield elf
        for library in elf.needed:
            if not (folder.parent / RUNTIME_FOLDER / library).exists():
                yield from _with_dependencies(folder / library, folder, seen)
