"""Fuzzes the parsers that we wrote: `fuzz.py PARSER [libFuzzer's options]`, or `make fuzz`.

Any input may be refused with one of tfbuild's errors. Anything else that it raises is a fault.
"""

import contextlib
import io
import struct
import sys
import tempfile
from pathlib import Path

import atheris
from packaging.specifiers import SpecifierSet

with atheris.instrument_imports(include=["tfbuild", "elftools"]):
    import elftools.elf.elffile  # noqa: F401

    from tfbuild.errors import Error
    from tfbuild.locks import lockfile
    from tfbuild.locks.inputs import LockInputs
    from tfbuild.plan import plan
    from tfbuild.resolve.requirements import unmet
    from tfbuild.settings.rc import read_rc
    from tfbuild.settings.readers import read_flags, read_table
    from tfbuild.settings.requirements_in import read_requirements
    from tfbuild.toolchain.pin_file import read_pins
    from tfbuild.util.text import read_text
    from tfbuild.wheels import fatbin
    from tfbuild.wheels.elf import read_elf

REPOSITORY = Path(__file__).parents[2]
(TARGET,) = plan(read_table({"py": "3.11"}, "the fuzzer"), SpecifierSet(), "x86_64")


def elf(path):
    if found := read_elf(path):
        fatbin.architectures(path, found)


def fat_binary(path):
    data = path.read_bytes()
    list(fatbin.scan(io.BytesIO(data), 0, len(data)))


def bazelrc(path):
    read_flags(read_rc(path.parent, "wheel", [])[0]).resolve()


def requirement_lock(path):
    lock = lockfile.parse(read_text(path), "the lock")
    wanted = LockInputs({"all": tuple(f"{pin.name}>=1" for pin in lock.pins)})
    unmet(wanted, lock.pins_for("x86_64"), TARGET)
    lockfile.render(lock)


def toolchain_lock(path):
    for packages in read_pins(path)[0].values():
        for package in packages:
            _name, _version, _build = package.parts


def seeds_of_elf():
    modules = Path(struct.__file__).with_name("lib-dynload").glob("*.so")
    return sorted((path.read_bytes() for path in modules), key=len)[:3]


def seeds_of_fat_binary():
    entry = struct.pack("<H2xIQ12xI8xQ", 2, 48, 8, 90, 0) + bytes(8)
    return [struct.pack("<I2xHQ", 0xBA55ED50, 16, len(entry)) + entry]


def seeds_of_bazelrc():
    text = "build --config=a -j 2 --timeout=1h\nbuild:a --copt='-D x' --nostrip\ntry-import x\n"
    return [(REPOSITORY / ".tfbuildrc").read_bytes(), text.encode()]


def start_of(name, lines, ending=""):
    text = (REPOSITORY / "requirements" / name).read_text()
    return [("\n".join(text.splitlines()[:lines]) + ending).encode()]


PARSERS = {
    "elf": (elf, seeds_of_elf),
    "fatbin": (fat_binary, seeds_of_fat_binary),
    "bazelrc": (bazelrc, seeds_of_bazelrc),
    "lock": (requirement_lock, lambda: start_of("build_lock_3_11.txt", 21)),
    "toolchain": (toolchain_lock, lambda: start_of("toolchain.lock", 9, "\n]\n")),
    "requirements": (read_requirements, lambda: [b"a[b]>=1; os_name == 'posix' \\\n#c\n-c d\n"]),
}


def main():
    parse, seeds = PARSERS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        corpus, path = Path(scratch, "corpus"), Path(scratch, ".tfbuildrc")
        corpus.mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(seed)

        def try_one(data):
            path.write_bytes(data)
            with contextlib.suppress(Error):
                parse(path)

        limits = ["-timeout=10", "-rss_limit_mb=1000"]
        atheris.Setup([sys.argv[0], str(corpus), *limits, *sys.argv[2:]], try_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
