"""All that decides what rustc makes of a crate.

A key has two stages. The command tells the first. Only compiling tells which files and variables
the crate reads, so their names are kept under the first, and their content makes the second.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .call import Call
from .graph import Closure

# A variable counts if rustc saw the crate read it. These always do: rustc or a linker reads them.
_COMPILERS_OWN = re.compile(
    r"(RUST|LLVM|LLD|LD|GCC|COMPILER|LIBRARY|CARGO_PKG)\w*|SOURCE_DATE_EPOCH"
)
# A macro may read any. So with one, all count but these, which tell Pythons and runs apart.
_VOLATILE = re.compile(
    r"PYO3_(PYTHON|ENVIRONMENT_SIGNATURE|CONFIG_FILE|CROSS_\w+|BASE_PYTHON)|PYTHON_SYS_EXECUTABLE"
    r"|TFBUILD_\w+|PATH|_|SHLVL|OLDPWD|(CARGO_)?MAKEFLAGS|\w+_JOBS|CMAKE_BUILD_PARALLEL_LEVEL"
)
_HIDDEN_OPTIONS = ("-Z", "-o", "--sysroot")
_HIDDEN_CODEGEN = {"incremental", "llvm-args", "profile-use", "profile-sample-use", "save-temps"}
_ASSEMBLER_INCLUDE = re.compile(rb"\.inc(bin|lude)\s")


class Reads(NamedTuple):
    """The names in rustc's dep-info file."""

    files: list[str]
    variables: list[str]


def can_be_cached(call: Call, closure: Closure) -> bool:
    """Whether the key would cover every input, and the cache every output."""
    if (
        any(map(call.values, _HIDDEN_OPTIONS))
        or not _HIDDEN_CODEGEN.isdisjoint(call.codegen)
        or call.codegen.get("split-debuginfo", "off") != "off"
        or call.last("--target").endswith(".json")
        or any(word.startswith("@") for word in call.arguments)
    ):
        return False
    emitted = {kind for each in call.values("--emit") for kind in each.split(",")}
    if not {"dep-info"} <= emitted <= {"dep-info", "metadata", "link"} or closure.has_own_macros:
        return False
    if not call.links:
        return True
    # A linker reads files that nothing lists.
    names_more = call.native_folders or call.values("-l")
    has_flags = not {"link-arg", "link-args"}.isdisjoint(call.codegen)
    return call.runs_in_build and not (closure.has_own_code or names_more or has_flags)


def command_key(call: Call, closure: Closure, toolchain: str, source: str) -> str:
    """`toolchain` and `source` are tfbuild's digests of the root and of the project."""
    files = [*call.externs, *closure.macros, *_static_libraries(call)]
    if call.links:
        files += closure.libraries
    if call.is_published:
        files.append(f"{call.package_folder}/.cargo-checksum.json")
    is_own_with_macros = bool(closure.macros) and closure.has_own_code
    # A macro may read a file without telling rustc.
    if closure.macros and "OUT_DIR" in os.environ:
        files += _files_below(os.environ["OUT_DIR"])
    if is_own_with_macros:
        files += _files_below(call.package_folder)
    if closure.macros:
        names = [name for name in os.environ if not _VOLATILE.fullmatch(name)]
    else:
        names = list(filter(_COMPILERS_OWN.fullmatch, os.environ))
    return _digest(
        [toolchain, source if is_own_with_macros else "", os.getcwd()],
        [call.arguments, {name: os.environ[name] for name in names}, _hashes(files)],
    )


def full_key(first: str, reads: Reads) -> str:
    return _digest(first, _hashes(reads.files), {name: os.getenv(name) for name in reads.variables})


def reads_of(call: Call) -> Reads | None:
    """After compiling. None if the crate's assembly reads files, which rustc does not list."""
    reads = Reads([], [])
    with open(call.output("{}.d"), encoding="utf-8", errors="surrogateescape") as file:
        for line in file.read().split("\n"):
            if line.startswith("# env-dep:"):
                reads.variables.append(line.removeprefix("# env-dep:").partition("=")[0])
            elif line.endswith(":"):
                reads.files.append(line[:-1].replace("\\ ", " "))
    for path in reads.files:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as source:
            if _ASSEMBLER_INCLUDE.search(source.read()):
                return None
    return reads


def _static_libraries(call: Call) -> Iterator[str]:
    """rustc copies those that a crate names, in a flag or in its source, into the rlib."""
    named = [each.rpartition("=")[2].partition(":")[0] for each in call.values("-l")]
    for folder in call.native_folders:
        yield from glob.glob(f"{glob.escape(folder)}/*.a")
        yield from (f"{folder}/{name}" for name in named)


def _files_below(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        if "CACHEDIR.TAG" in names or os.path.basename(folder) in (".git", "__pycache__"):
            subfolders.clear()
        else:
            yield from (os.path.join(folder, name) for name in names)


def _hashes(paths: list[str]) -> dict[str, str | None]:
    return {path: _hash(path) for path in paths}


def _hash(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:40]
