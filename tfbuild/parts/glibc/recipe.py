"""Recipes for the bare system: glibc, the libraries that a tag promises, and /etc."""

import gzip
from pathlib import Path

from tfbuild.parts.glibc import locale_archive
from tfbuild.toolchain.accounts import USER_ID, accounts
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import process
from tfbuild.util.trees import remove

_PROMISED = ("libstdc++", "libgcc_s", "libatomic", "libz", "libexpat")
_PROGRAMS = ("getconf", "getent", "iconv", "ldd", "locale")
_FOREIGN_LIBRARY = "libtfbuild-foreign.so"
_LDCONFIG = """#!/bin/bash
[[ $1 == -p ]] || exit 0
for file in /{usr,usr/local,opt/libraries}/lib{,64}/lib*.so.*; do
  [[ ! -e $file ]] || printf '\\t%s (libc6,CPU) => %s\\n' "${file##*/}" "$file"
done
"""


def etc(folder: Path, emulated: bool, distribution: str, release: str) -> None:
    """The few files of /etc that glibc reads, and those that scripts branch on."""
    title = f"tfbuild, in the place of {distribution} release {release}"
    os_release = {
        "NAME": "tfbuild",
        "PRETTY_NAME": title,
        "ID": distribution,
        "ID_LIKE": "rhel centos fedora",
        "VERSION_ID": release,
    }
    files = accounts(USER_ID, USER_ID) | {
        "hosts": "127.0.0.1 localhost tfbuild\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "resolv.conf": "",
        "os-release": "".join(f'{key}="{value}"\n' for key, value in os_release.items()),
        "redhat-release": title + "\n",
    }
    if emulated:
        # A bare name, so that each architecture's loader finds its own.
        files["ld.so.preload"] = _FOREIGN_LIBRARY + "\n"
    for name, content in files.items():
        write(folder / name, content)


def ldconfig(folder: Path, cpu: str) -> None:
    """A stand-in for `ldconfig -p`, which ctypes.util.find_library reads."""
    write(folder / "ldconfig", _LDCONFIG.replace("CPU", cpu), 0o755)


def system(folder: Path, triple: str, foreign_library: str, native: bool) -> None:
    """Keeps only glibc, its programs and the libraries that a tag promises."""
    linked = list(folder.iterdir())
    sysroot = folder / triple / "sysroot"
    if native:
        _make_locale(sysroot, folder / "locale/C.utf8")
        # A manylinux image has this one too.
        archive = min(sysroot.glob("usr/lib64/locale/locale-archive*"))
        locale_archive.extract(archive, "en_US.utf8", folder / "locale/en_US.utf8")
    lib64 = (sysroot / "lib64").rename(folder / "lib64")
    (sysroot / "usr/lib64/gconv").rename(lib64 / "gconv")
    (folder / "share/zoneinfo").rename(folder / "zoneinfo")
    for name in _PROMISED:
        for library in folder.glob(f"lib/{name}.so.[0-9]"):
            write(lib64 / library.name, library.read_bytes(), 0o755)
    (lib64 / _FOREIGN_LIBRARY).symlink_to(foreign_library)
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
