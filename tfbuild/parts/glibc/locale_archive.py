"""Taking one locale out of glibc's archive of all, which is 200 MB."""

import mmap
import struct
from pathlib import Path

from tfbuild.toolchain.recipe_steps import write

# In the order of glibc's numbers for them. LC_ALL has a number, and no file.
_CATEGORIES = (
    *("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY"),
    *("LC_MESSAGES/SYS_LC_MESSAGES", None, "LC_PAPER", "LC_NAME", "LC_ADDRESS", "LC_TELEPHONE"),
    *("LC_MEASUREMENT", "LC_IDENTIFICATION"),
)
_HEADER = struct.Struct("<8xI4xI")  # where the table of names is, and how many slots it has
_SLOT = struct.Struct("<4xII")  # where a name is, and its record
_PART = struct.Struct("<II")  # where a category's data is, and its length


def extract(archive: Path, name: str, folder: Path) -> None:
    """Writes the files that glibc reads where there is no archive."""
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        table, slots = _HEADER.unpack_from(data)
        wanted = name.encode() + b"\0"
        entries = _SLOT.iter_unpack(data[table : table + slots * _SLOT.size])
        record = next(record for at, record in entries if data[at : at + len(wanted)] == wanted)
        for number, category in enumerate(_CATEGORIES):
            # A record begins with a count of its names.
            start, length = _PART.unpack_from(data, record + 4 + number * _PART.size)
            if category:
                write(folder / category, data[start : start + length])
