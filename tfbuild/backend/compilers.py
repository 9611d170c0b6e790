"""Telling the compiler launcher what to do in a workspace, and reading what it saw."""

from collections.abc import Iterable

from tfbuild.backend import objects
from tfbuild.backend.workspace import Workspace
from tfbuild.digests import digest
from tfbuild.toolchain import paths

_JOB_VARIABLES = (
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "MAX_JOBS",
    "NPY_NUM_BUILD_JOBS",
    "TFBUILD_BUILD_JOBS",
)
_CMAKE_FILE = "downloads.cmake"


def configure(space: Workspace, *, by_hand: bool = False) -> None:
    session, target, settings = space.session, space.target, space.target.settings
    level = [f"-march={target.cpu_level}"] if target.cpu_level else []
    tell(space, "copt", [*level, *settings.copt])
    tell(space, "linkopt", settings.linkopt)
    if space.toolchain.cuda:
        tell(space, "cuda-arch", space.toolchain.cuda.nvcc_flags)
    if "native-cpu" not in settings.waive:
        tell(space, "portable", [])
    tell(space, "trace", [])
    space.mount(paths.JOBS, session.jobs_folder)
    space.mount(f"{paths.JOBS}/twins", session.jobs_folder / "twins", writable=True)
    space.mount(paths.OBJECTS, objects.open_folder(session, target, by_hand=by_hand), writable=True)
    _use_cache(space, host_flags=[*level, *settings.copt])
    space.export(dict.fromkeys(_JOB_VARIABLES, str(session.jobs)))
    space.export(
        {"SOURCE_DATE_EPOCH": str(session.source_date_epoch), "CMAKE_INSTALL_PREFIX": paths.PREFIX}
    )
    if settings.download:
        _offer_downloads_to_cmake(space)


def tell(space: Workspace, name: str, words: Iterable[str]) -> None:
    space.write(name, "".join(word + "\0" for word in words))


def _use_cache(space: Workspace, host_flags: list[str]) -> None:
    toolchain = space.toolchain
    common = {
        "CCACHE_DIR": paths.OBJECTS,
        "CCACHE_CONFIGPATH": "/dev/null",  # not one that a build left in the folder
        "CCACHE_MAXSIZE": "0",  # `cache prune` keeps the size
        "CCACHE_TEMPDIR": "/tmp/.ccache",
        "CCACHE_NOINODECACHE": "1",
        "CCACHE_STATSLOG": f"{paths.STEP}/ccache.log",
        # Direct mode overlooks a new header that shadows an old one, so every file is preprocessed.
        "CCACHE_NODIRECT": "1",
        "CCACHE_PREFIX_CPP": f"{paths.DEVTOOLSET}/libexec/preprocess",
    }
    compilers = {"ccache": toolchain.gcc.key}
    if toolchain.toolkit:
        # nvcc's host compiler, which may be a `tool`, gets its flags behind ccache's back.
        tools = [layer.key for layer in space.root.layers if layer.path == paths.CHOSEN_TOOLS]
        compilers["ccache-nvcc"] = digest(
            toolchain.gcc.key, toolchain.toolkit.key, tools, host_flags
        )
    for name, key in compilers.items():
        variables = common | {"CCACHE_COMPILERCHECK": f"string:{key}"}
        tell(space, name, (word for pair in variables.items() for word in pair))


def trace(space: Workspace) -> set[str]:
    return set(space.read("trace").splitlines())


def cache_use(space: Workspace) -> tuple[int, int]:
    """How many compilations were reused, and how many were not."""
    lines = space.read("ccache.log").splitlines()
    compiled = lines.count("cache_miss") + lines.count("preprocessor_error")
    return lines.count("preprocessed_cache_hit"), compiled


def _offer_downloads_to_cmake(space: Workspace) -> None:
    """FetchContent takes a download that has its name. Every CMake run reads a toolchain file."""
    lines = (
        f"set(FETCHCONTENT_SOURCE_DIR_{each.name.upper()} "
        f'"{paths.DOWNLOADS}/{each.name}" CACHE PATH "")\n'
        for each in space.target.settings.download
        if each.unpack
    )
    space.write(_CMAKE_FILE, "".join(lines))
    space.export({"CMAKE_TOOLCHAIN_FILE": f"{paths.STEP}/{_CMAKE_FILE}"})
