"""Where two wheels differ."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfbuild.archives import open_zip
from tfbuild.wheels.elf import Elf
from tfbuild.wheels.wheel import Wheel, read_wheel


def differences(before: Path, after: Path, scratch: Path) -> Iterator[str]:
    """A line for each member that differs; for an ELF file, with the sections."""
    old = read_wheel(before, scratch)
    new = read_wheel(after, scratch)
    for name in sorted(old.members.keys() | new.members.keys()):
        if name not in new.members or name not in old.members:
            yield f"{name}: only in the {'original' if name in old.members else 'rebuilt'} wheel"
        elif old.members[name] == new.members[name]:
            continue
        elif name in old.elves and name in new.elves:
            first, second = (_section_hashes(wheel, name, scratch) for wheel in (old, new))
            sections = sorted({section for section, _ in first.items() ^ second.items()})
            yield f"{name}: differs in {', '.join(sections) or 'its headers'}"
        else:
            yield f"{name}: differs"


def _section_hashes(wheel: Wheel, name: str, scratch: Path) -> dict[str, bytes]:
    elf: Elf = wheel.elves[name]
    hashes = {}
    with open_zip(wheel.path) as archive, (scratch / "member").open("w+b") as copy:
        shutil.copyfileobj(archive.open(name), copy)
        for section, (offset, size) in elf.sections.items():
            copy.seek(offset)
            hasher = hashlib.sha256()
            for start in range(0, size, 1 << 20):
                hasher.update(copy.read(min(1 << 20, size - start)))
            hashes[section] = hasher.digest()
    return hashes
