"""The recipe for clang."""

from pathlib import Path

from tfbuild.platforms import CPUS
from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop

OPENMP_FOLDER = "openmp"
_TOOLS = (
    *("addr2line", "ar", "cov", "cxxfilt", "dwp", "link", "nm", "objcopy", "objdump"),
    *("profdata", "ranlib", "readelf", "size", "strings", "strip", "symbolizer"),
)


def clang(folder: Path, version: str, launcher: str) -> None:
    """Moves the programs that builds use to `real`, and puts the launcher in front of clang."""
    real, public = folder / "real", folder / "bin"
    tools = {f"llvm-{name}": f"llvm-{name}-{version}" for name in _TOOLS}
    real.mkdir()
    for name in (f"clang-{version}", f"clang++-{version}", "lld", "ld.lld", *tools.values()):
        (public / name).rename(real / name)
    drop(folder, "bin/*")
    for name in ("clang", "clang++", f"clang-{version}", f"clang++-{version}"):
        (public / name).symlink_to(launcher)
    # A cross GCC looks for the linker under its triple.
    linkers = ("lld", "ld.lld", *(f"{arch}-conda-linux-gnu-ld.lld" for arch in CPUS))
    for name, program in (tools | dict.fromkeys(linkers, "ld.lld")).items():
        (public / name).symlink_to(f"../real/{program}")
    _offer_openmp(folder, version)
    drop(folder, *DOCUMENTATION, "include", "lib/*.a", "lib/cmake", "lib/pkgconfig")


def _offer_openmp(folder: Path, version: str) -> None:
    """libomp also answers to -lgomp: with both linked, a thread asks the wrong one who it is."""
    if not (folder / "lib/libomp.so").exists():
        return
    for header in folder.glob("include/omp*.h"):
        header.replace(folder / f"lib/clang/{version}/include" / header.name)
    (folder / OPENMP_FOLDER).mkdir()
    for name in ("libomp.so", "libgomp.so", "libiomp5.so"):
        (folder / OPENMP_FOLDER / name).symlink_to("../lib/libomp.so")
