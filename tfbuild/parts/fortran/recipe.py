"""The recipe for gfortran."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop


def gfortran(folder: Path, arch: str, triple: str, gcc_path: str, launcher: str, gcc: Path) -> None:
    """Completes the compiler with links into GCC's layer, and puts the launcher in front."""
    drop(folder, *DOCUMENTATION)
    (own,) = folder.glob(f"lib/gcc/{triple}/*")
    _gather_runtime(folder, own, triple)
    (folder / "include").mkdir(exist_ok=True)
    for header in own.glob("include/ISO_Fortran_binding.h"):
        header.rename(folder / "include" / header.name)
    (version,) = (each.name for each in gcc.glob(f"lib/gcc/{triple}/*"))
    for top in ("lib", "libexec"):
        theirs = f"{top}/gcc/{triple}/{version}"
        _link_missing(
            folder / top / "gcc" / triple / own.name, gcc / theirs, f"{gcc_path}/{theirs}"
        )
    for name in ("lib/libquadmath.so.0", f"lib/gcc/{triple}/{version}/libquadmath.a"):
        if (gcc / name).exists():
            (folder / "lib" / Path(name).name).symlink_to(f"{gcc_path}/{name}")
    (folder / triple).mkdir(exist_ok=True)
    (folder / triple / "bin").symlink_to(f"{gcc_path}/{triple}/bin")
    (folder / "bin").rename(folder / "real")
    (folder / "bin").mkdir()
    for name in ("gfortran", f"{arch}-linux-gnu-gfortran"):
        (folder / "bin" / name).symlink_to(launcher)


def _gather_runtime(folder: Path, own: Path, triple: str) -> None:
    """A cross compiler brings a copy of the shared library, and has its other files elsewhere."""
    for place in (own, folder / triple / "lib"):
        drop(place, "libgfortran.so*")
        for name, destination in (("libgfortran.a", folder / "lib"), ("libgfortran.spec", own)):
            if (place / name).exists():
                (place / name).rename(destination / name)


def _link_missing(own: Path, theirs: Path, path: str) -> None:
    """Not GCC's specs, which only its own version can read."""
    for entry in theirs.iterdir():
        link = own / entry.name
        if link.is_dir():
            _link_missing(link, entry, f"{path}/{entry.name}")
        elif entry.name not in ("specs", "builtin.specs") and not link.exists():
            link.symlink_to(f"{path}/{entry.name}")
