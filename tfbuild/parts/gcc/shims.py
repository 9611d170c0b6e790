"""Shims for libstdc++ and libgcc_s, with which a newer GCC's library runs under the tag."""

from functools import cache, partial
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.platforms import Platform
from tfbuild.toolchain.layer import FolderOf, Layer
from tfbuild.toolchain.part import Shim
from tfbuild.wheels.elf import Elf, Import, read_elf
from tfbuild.wheels.policy import glibc_advice

_SCRIPT = Path(__file__).with_name("inside") / "link_shim.py"
_STREAMS = frozenset(
    f"_ZSt{len(name)}{name}"
    for name in ("cin", "cout", "cerr", "clog", "wcin", "wcout", "wcerr", "wclog")
)
_OLD_STREAM_SETUP = "_ZNSt8ios_base4InitC1Ev"
_NEW_STREAM_SETUP = "_ZSt21ios_base_library_initv"


def shims(compiler: Layer, platform: Platform, version: str) -> tuple[Shim, Shim]:
    refusal = partial(_refusal, compiler, platform, version)
    prefix = f"{compiler.path}/bin/{platform.triple()}-"
    cxx = "libstdc++.so.6"
    gcc = "libgcc_s.so.1"
    return (
        Shim(cxx, _SCRIPT, (prefix, cxx), "lib/gcc/*/*/libstdc++.a", refusal, _stream_setup),
        Shim(gcc, _SCRIPT, (prefix, gcc), "lib/gcc/*/*/libgcc.a", refusal),
    )


def _stream_setup(elf: Elf) -> tuple[str, ...]:
    """Code from GCC 13 on counts on libstdc++ to set up std::cout, which older ones do not.

    It should import a symbol to say so, but some linkers drop that as unused.
    """
    names = {symbol.name for symbol in elf.imports}
    if names & _STREAMS and _OLD_STREAM_SETUP not in names:
        return (_NEW_STREAM_SETUP,)
    return ()


def _refusal(
    compiler: Layer, platform: Platform, version: str, folder_of: FolderOf, symbol: Import
) -> Error | None:
    if platform.libc.version == "2.17" and "cxx11" in symbol.name:
        return Error("that system lacks C++11's string ABI", "build with --glibc 2.28")
    if symbol.name not in _exports(folder_of(compiler), symbol.library):
        advice = glibc_advice(platform.arch, [(symbol.library, symbol.version)])
        return Error(f"GCC {version} does not have it", f"try a newer --gcc; {advice}")
    return None


@cache
def _exports(compiler: Path, library: str) -> frozenset[str]:
    elf = read_elf(next(compiler.glob(f"lib/gcc/*/*/{library}")))
    assert elf is not None
    return elf.exports
