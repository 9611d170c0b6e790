"""Recipes for the bare system: glibc, the libraries that a tag promises, and /etc."""

import gzip
from pathlib import Path

from tfbuild import process
from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipes.common import write
from tfbuild.trees import remove

USER_ID = 1000
_PROMISED = ("libstdc++", "libgcc_s", "libatomic", "libz", "libexpat")
_PROGRAMS = ("getconf", "getent", "iconv", "ldd", "locale")
_FOREIGN_LIBRARY = "libtfbuild-foreign.so"


def accounts(user: int, group: int) -> dict[str, str]:
    return {
        "passwd": f"builder:x:{user}:{group}::/tmp:/bin/sh\n",
        "group": f"builder:x:{group}:\n",
    }


def etc(folder: Path, emulated: bool) -> None:
    files = accounts(USER_ID, USER_ID) | {
        "hosts": "127.0.0.1 localhost tfbuild\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "resolv.conf": "",
    }
    if emulated:
        # A bare name, so that each architecture's loader finds its own.
        files["ld.so.preload"] = _FOREIGN_LIBRARY + "\n"
    for name, content in files.items():
        write(folder / name, content)


def system(folder: Path, platform: Platform, native: bool) -> None:
    linked = list(folder.iterdir())
    sysroot = folder / platform.triple / "sysroot"
    if native:
        _make_locale(sysroot, folder / "locale/C.utf8")
    lib64 = (sysroot / "lib64").rename(folder / "lib64")
    (sysroot / "usr/lib64/gconv").rename(lib64 / "gconv")
    (folder / "share/zoneinfo").rename(folder / "zoneinfo")
    for name in _PROMISED:
        for library in folder.glob(f"lib/{name}.so.[0-9]"):
            write(lib64 / library.name, library.read_bytes(), 0o755)
    (lib64 / _FOREIGN_LIBRARY).symlink_to(f"{paths.FOREIGN}/{platform.arch}.so")
    programs = {name: (sysroot / "usr/bin" / name).read_bytes() for name in _PROGRAMS}
    for path in linked:
        remove(path)
    for name, program in programs.items():
        write(folder / "bin" / name, program, 0o755)


def _make_locale(sysroot: Path, locale: Path) -> None:
    locale.parent.mkdir()
    shipped = sysroot / "usr/lib64/locale/C.utf8"
    if shipped.exists():
        shipped.rename(locale)
        return
    sources = sysroot / "usr/share/i18n"
    (sources / "UTF-8").write_bytes(gzip.decompress((sources / "charmaps/UTF-8.gz").read_bytes()))
    loader = [next(sysroot.glob("lib64/ld-2.*.so")), "--library-path", sysroot / "lib64"]
    arguments = ["--no-archive", "--inputfile=en_US", "--charmap=./UTF-8", locale]
    command = [*loader, sysroot / "usr/bin/localedef", *arguments]
    process.output_of(command, env={"I18NPATH": str(sources)}, cwd=sources)  # type: ignore[arg-type]
