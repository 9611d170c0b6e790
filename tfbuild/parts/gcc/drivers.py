"""What the launcher adds to gcc and g++."""

from collections.abc import Iterator
from dataclasses import replace

from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver, Flags
from tfbuild.toolchain.layer import Layer


def drivers(compiler: Layer, platform: Platform, release: str) -> tuple[Driver, Driver]:
    """Any name with ++ in it leads to g++, and any other to gcc."""
    prefix = f"{compiler.path}/bin/{platform.triple()}-"
    gcc = Driver(
        name="gcc",
        called="*",
        program=f"{prefix}gcc",
        layers=(compiler,),
        version=release,
        before=tuple(_before(platform)),
        after=tuple(_after(f"{compiler.path}/lib/gcc/{platform.triple()}/*")),
        sources=(".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".S"),
        compile_flags=("-c",),
        hidden_variables=("COMPILER_PATH", "GCC_EXEC_PREFIX"),
        hidden_flags=(
            *("-fplugin", "-specs", "-wrapper", "-fmodule", "-fpreprocessed", ",@"),
            *("-fprofile-use", "-fauto-profile", "-fbranch-probabilities"),
        ),
    )
    return gcc, replace(gcc, name="g++", called="*++*", program=f"{prefix}g++")


def _before(platform: Platform) -> Iterator[Flags]:
    if platform.libc.version == "2.17":
        yield Flags(("-D_GLIBCXX_USE_CXX11_ABI=0",))
    yield from _default_optimisation()
    # First, or another prefix's libstdc++ wins in silence.
    stubs = f"{paths.DEVTOOLSET}/lib"
    yield Flags((f"-L{stubs}", f"-Wl,-rpath-link,{stubs}"), when_linking=True)


def _default_optimisation() -> Iterator[Flags]:
    """setuptools, configure and make drop their own flags, -O among them, if a variable is set."""
    unoptimised = Flags(unless_given=("-O*",), if_set=("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS"))
    yield replace(unoptimised, words=("-O2",))
    pythons_own = ("-DNDEBUG", "-fwrapv", "-O3")
    yield replace(unoptimised, words=pythons_own, if_given=("*/include/python3*",))


def _after(own_libraries: str) -> Iterator[Flags]:
    for prefix in (paths.PREFIX, paths.LIBRARIES):
        yield Flags(("-isystem", f"{prefix}/include"), if_exists=f"{prefix}/include")
        for folder in (f"{prefix}/lib", f"{prefix}/lib64"):
            words = (f"-L{folder}", f"-Wl,-rpath,{folder}", f"-Wl,-rpath-link,{folder}")
            yield Flags(words, when_linking=True, if_exists=folder)
    # Programs that the build runs find libgomp here. Repair removes such rpaths.
    yield Flags(
        ("-Wl,-rpath,{folder}",), when_linking=True, if_exists=f"{own_libraries}/libgomp.so.1"
    )
    # The linker looks for a library's own needs only here and in the sysroot.
    yield Flags(
        ("-Wl,-rpath-link,{folder}:{folder}/../../..",),
        when_linking=True,
        if_exists=f"{own_libraries}/libgcc.a",
    )
    yield Flags(
        ("-frandom-seed=tfbuild{source}",), if_given=("-flto*",), unless_given=("-frandom-seed*",)
    )
    yield Flags(setting="copt")
    yield Flags(setting="linkopt", when_linking=True)
