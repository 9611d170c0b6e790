"""What the launcher adds to clang and clang++."""

from collections.abc import Iterator
from dataclasses import replace

from tfbuild.parts.clang.recipe import OPENMP_FOLDER
from tfbuild.platforms import Platform
from tfbuild.toolchain.launcher.drivers import Driver, Flags
from tfbuild.toolchain.layer import Layer

_OPENMP = ("-fopenmp", "-fopenmp=*")
_HIDDEN_FLAGS = (
    *("-Xclang", "-include-pch", "-fpass-plugin", "--config", "-fthinlto-index", "-mllvm"),
    *("-fprofile-instr-use", "-fprofile-sample-use", "-fprofile-list", "-fprofile-remapping"),
    *("-ignorelist", "-blacklist", "-allowlist", "-fxray-", "-fembed-", "-ivfsoverlay"),
)


def drivers(
    layer: Layer, version: str, gcc: Driver, platform: Platform, is_default: bool, has_openmp: bool
) -> tuple[Driver, ...]:
    """They have gcc's flags. If clang `is_default`, cc and c++ lead to it too."""
    home = gcc.layers[0].path
    # Under -Werror, clang would fail on a flag of tfbuild's that a command has no use for.
    quiet = Flags(("--start-no-unused-arguments",))
    loud = Flags(("--end-no-unused-arguments",))
    openmp = _openmp(layer) if has_openmp else _no_openmp(platform)
    # GCC's specs add this, for the programs that a build runs.
    rpath = Flags((f"-Wl,-rpath,{home}/lib",), when_linking=True)
    clang = replace(
        gcc,
        name="clang",
        called="clang*",
        program=f"{layer.path}/real/clang-{version}",
        version=version,
        layers=(layer, *gcc.layers),
        before=(quiet, *_gcc_installation(home, platform), *gcc.before, *openmp, loud),
        after=(quiet, *gcc.after, rpath, *_linker(), *_real_openmp()),
        hidden_variables=("CCC_OVERRIDE_OPTIONS",),
        hidden_flags=_HIDDEN_FLAGS,
    )
    program = f"{layer.path}/real/clang++-{version}"
    both = (clang, replace(clang, name="clang++", called="clang++*", program=program))
    if not is_default:
        return both
    # Each is longer than gcc's and g++'s own patterns, and so wins.
    aliases = zip(both, ("cc", "c[+][+]"), strict=True)
    prefixes = ("", f"{platform.arch}-linux-gnu-")
    return both + tuple(
        replace(driver, called=prefix + name) for driver, name in aliases for prefix in prefixes
    )


def _gcc_installation(home: str, platform: Platform) -> Iterator[Flags]:
    triple = platform.triple()
    yield Flags(("--no-default-config", f"--target={triple}", f"--sysroot={home}/{triple}/sysroot"))
    yield Flags(("--gcc-install-dir={folder}",), if_exists=f"{home}/lib/gcc/{triple}/*/libgcc.a")


def _linker() -> Iterator[Flags]:
    """Only lld can read what -flto makes."""
    yield Flags(("-fuse-ld=lld",), when_linking=True, unless_given=("-fuse-ld=*", "--ld-path=*"))


def _openmp(layer: Layer) -> Iterator[Flags]:
    folder = f"{layer.path}/{OPENMP_FOLDER}"
    yield Flags((f"-L{folder}", f"-Wl,-rpath,{folder}"), when_linking=True)


def _real_openmp() -> Iterator[Flags]:
    """For libgomp clang links the library and ignores every pragma."""
    yield Flags(("-fopenmp=libomp",), if_given=("-fopenmp=libgomp",), unless_given=("-fno-openmp",))


def _no_openmp(platform: Platform) -> Iterator[Flags]:
    reason = f"clang has no OpenMP runtime for {platform.arch}"
    yield Flags(refusal=reason, if_given=_OPENMP, unless_given=("-fno-openmp",))
