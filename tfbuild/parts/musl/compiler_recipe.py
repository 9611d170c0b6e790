"""Recipes for a GCC whose sysroot is musl's, and for the source of its libraries."""

from pathlib import Path

from tfbuild.parts.musl import layout
from tfbuild.parts.musl.host_patchelf import patchelf
from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop, write
from tfbuild.toolchain.unpack.debian import DEBIAN_FOLDER
from tfbuild.util import process
from tfbuild.wheels.musl import TOO_NEW

_KERNEL_HEADERS = ("asm", "asm-generic", "drm", "linux", "misc", "mtd", "rdma", "sound", "video")
_FOR_ANY_LIBC = ("libgcc.a", "libgcc_eh.a", "libgomp.spec")


def gcc(folder: Path, arch: str, triple: str, tools: Path) -> None:
    """Replaces the sysroot, and drops each library that was compiled against glibc."""
    own = next(folder.glob(f"lib/gcc/{triple}/*/libgcc.a")).parent
    usr = _replace_sysroot(folder, arch, folder / triple / "sysroot")
    _name_libc(usr / "lib/libc.so", arch, tools)
    drop(folder, *DOCUMENTATION, "include", "libexec/gcc/*/*/cc1obj*", f"{triple}/lib*/lib*")
    drop(folder, "lib/lib*.a", "lib/lib*san.*", "lib/cmake", "lib/pkgconfig")
    drop(own, "plugin", "include-fixed", "include/c++", "include/sanitizer", "include/quadmath*")
    drop(own, *(path.name for path in own.glob("lib*") if path.name not in _FOR_ANY_LIBC))
    # A GCC that was configured for musl prefers its headers too.
    drop(own / "include", *(header.name for header in usr.glob("include/*.h")))
    (own / "include/c++").symlink_to(f"{layout.GCC_RUNTIME}/include")
    objcopy = folder / f"bin/{triple}-objcopy"
    for archive in own.glob("libgcc*.a"):
        write(archive, archive.read_bytes())  # objcopy changes it in place
        process.output_of([objcopy, "-D", "--redefine-sym=__getauxval=getauxval", archive], env={})
    # In the place of conda's, whose rpath leads to libraries for glibc.
    specs = process.output_of([folder / f"bin/{triple}-gcc", "-dumpspecs"], env={})
    write(own / "specs", specs + b"*self_spec:\n-mmusl\n\n")


def _replace_sysroot(folder: Path, arch: str, sysroot: Path) -> Path:
    """Returns its usr."""
    musl = folder / DEBIAN_FOLDER / "usr"
    include = musl / f"include/{arch}-linux-musl"
    for name in _KERNEL_HEADERS:
        if (sysroot / "usr/include" / name).exists():
            (sysroot / "usr/include" / name).rename(include / name)
    drop(sysroot, "*")
    usr = sysroot / "usr"
    usr.mkdir()
    include.rename(usr / "include")
    (musl / f"lib/{arch}-linux-musl").rename(usr / "lib")
    (musl / "share/doc/musl/copyright").rename(sysroot / "COPYRIGHT")
    write(usr / "lib/libcrypt.a", (usr / "lib/libm.a").read_bytes())  # empty, as libc has it all
    drop(folder, DEBIAN_FOLDER)
    return usr


def _name_libc(library: Path, arch: str, tools: Path) -> None:
    """This copy is only linked against. It lacks the newest functions, so no check finds them."""
    names = library.with_name("names")
    names.write_text("".join(f"{name} __too_new_{name}\n" for name in sorted(TOO_NEW)))
    patchelf(tools, "--rename-dynamic-symbols", names, library)
    patchelf(tools, "--set-soname", layout.soname(arch), library)
    names.unlink()


def source(folder: Path) -> None:
    """Keeps GCC's own archive, of those in Debian's."""
    next(folder.glob(f"{DEBIAN_FOLDER}/*/gcc-*.tar.xz")).rename(folder / "gcc.tar.xz")
    drop(folder, DEBIAN_FOLDER)
