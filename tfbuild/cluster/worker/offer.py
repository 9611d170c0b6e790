"""A compile as the launcher offers it, and the order that another worker gets for it."""

import os
import posixpath
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from tfbuild.cluster.listings import Blobs, Entry
from tfbuild.cluster.messages import CompileOrder
from tfbuild.cluster.worker.step_files import Immovable, StepFiles
from tfbuild.toolchain import paths

# Those that a compile may read. Any other that could change an object turns the cache off, and
# with that the offer. So no passed variable leaves the step's worker.
_VARIABLES = re.compile(
    r"PATH|PWD|TMPDIR|TZ|LANG|LC_\w+|SOURCE_DATE_EPOCH|CPATH|C(PLUS)?_INCLUDE_PATH"
    r"|TFBUILD_(LAUNCHED|KEYED_FOLDERS|SEVERAL_PASSES|MEMORY_NOTE|COMPILER_NOTE)"
)
# A compiler may look for these on PATH, and no preprocessor would show a build's own.
_PROGRAMS = ("as", "cc", "c++", "clang", "clang++", "gcc", "g++", "objcopy")
# The launcher's lists, which it reads again when one compiler calls another.
_LISTS = ("copt", "keep-symbols", "linkopt", "portable", "redirects")
_PATH_OPTION = re.compile(r"^-(I|isystem|iquote|idirafter|o|MF)")


@dataclass(frozen=True)
class Offer:
    """As toolchain/launcher/scripts/offer.h writes it. The build can have written anything."""

    cwd: str
    memory: int  # in MiB
    command: list[str]
    variables: dict[str, str]
    proof: str
    preprocess: list[str]
    files: list[str]  # that the preprocessor read, but for the compiler's own


def parse_offer(message: bytes) -> Offer:
    """Raises ValueError."""
    words = deque(map(os.fsdecode, message.split(b"\0")))

    def take_list() -> list[str]:
        return [words.popleft() for _ in range(int(words.popleft()))]

    try:
        cwd, memory = take_list()
        command = take_list()
        pairs = [entry.partition("=") for entry in take_list()]
        variables = {name: value for name, _, value in pairs}
        return Offer(
            cwd, int(memory), command, variables, words.popleft(), take_list(), take_list()
        )
    except IndexError:
        raise ValueError("the offer ends too soon") from None


def order_for(
    offer: Offer, files: StepFiles, blobs: Blobs, scratch: Path, unchanging: dict[str, Entry]
) -> CompileOrder:
    """Raises Immovable. The other worker proves that nothing is missing."""

    def absolute(path: str) -> str:
        return posixpath.join(offer.cwd, path)

    variables = {name: text for name, text in offer.variables.items() if _VARIABLES.fullmatch(name)}
    for folder in variables.get("PATH", "").split(":"):
        if any(files.is_own_file(absolute(posixpath.join(folder, name))) for name in _PROGRAMS):
            raise Immovable
    for path in (*map(absolute, offer.files), *(f"{paths.STEP}/{name}" for name in _LISTS)):
        files.choose(path)
    # The folders that it searches or writes to must exist, even if it reads nothing there.
    named = [offer.cwd, "/tmp", f"{paths.OBJECTS}/memory"]
    for word in (*offer.command, *variables.values()):
        named += [_PATH_OPTION.sub("", part) for part in re.split("[,=:]", word)]
        named.append(_PATH_OPTION.sub("", word))
    for path in named:
        files.find(absolute(path))
    return CompileOrder(
        command=offer.command,
        cwd=offer.cwd,
        variables=variables | {"TFBUILD_MEMORY_GUESS": str(offer.memory)},
        preprocess=offer.preprocess,
        proof=offer.proof,
        files=files.listing(blobs, scratch, unchanging),
    )
