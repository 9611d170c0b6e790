"""Where a root has musl, and what its files are called."""

GCC_RUNTIME = "/opt/gcc-runtime"
COMPAT = "/opt/glibc-compat"
# The Pythons load both before musl. The second is the emulator's, where there is one.
COMPAT_LIBRARY = "libtfbuild-compat.so"
FOREIGN_LIBRARY = "libtfbuild-foreign.so"


def loader(arch: str) -> str:
    """It is the C library too."""
    return f"ld-musl-{arch}.so.1"


def soname(arch: str) -> str:
    """What programs that were linked on Alpine call the C library."""
    return f"libc.musl-{arch}.so.1"


def library_folder(arch: str, target_arch: str) -> str:
    """One for each loader, as musl's does not pass over another CPU's libraries.

    The host's is a default one, as auditwheel fails where /etc has paths for two loaders.
    """
    return f"/lib/{arch}-linux-musl" if arch == target_arch else "/lib"
