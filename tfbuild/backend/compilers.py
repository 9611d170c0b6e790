"""Telling the compiler launcher what to do in a workspace, and reading what it saw."""

from collections.abc import Iterable
from pathlib import Path

from tfbuild.backend.workspace import Workspace
from tfbuild.files import digest
from tfbuild.toolchain import paths

_JOB_VARIABLES = (
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "MAX_JOBS",
    "NPY_NUM_BUILD_JOBS",
    "TFBUILD_BUILD_JOBS",
)
_CMAKE_FILE = "downloads.cmake"


def configure(space: Workspace) -> None:
    session, target, settings = space.session, space.target, space.target.settings
    level = [f"-march={target.cpu_level}"] if target.cpu_level else []
    tell(space, "copt", [*level, *settings.copt])
    tell(space, "linkopt", settings.linkopt)
    if space.toolchain.cuda:
        tell(space, "cuda-arch", space.toolchain.cuda.nvcc_flags)
    if "native-cpu" not in settings.waive:
        tell(space, "portable", [])
    tell(space, "trace", [])
    space.mount(paths.JOBS, session.jobs_folder, writable=True)
    space.export(dict.fromkeys(_JOB_VARIABLES, str(session.jobs)))
    space.export(
        {"SOURCE_DATE_EPOCH": str(session.source_date_epoch), "CMAKE_INSTALL_PREFIX": paths.PREFIX}
    )
    if settings.download:
        _offer_downloads_to_cmake(space)


def tell(space: Workspace, name: str, words: Iterable[str]) -> None:
    (space.step / name).write_text("".join(word + "\0" for word in words))


def use_cache(space: Workspace, *visible: object) -> None:
    """`visible` stands for the files that exist in the root, whatever their content."""
    session, toolchain = space.session, space.toolchain
    # One project's build cannot plant objects in another's.
    folder = session.results(space.target).root / "objects" / (session.project.name or "unnamed")
    folder.mkdir(parents=True, exist_ok=True)
    space.mount(paths.OBJECTS, folder, writable=True)
    common = {
        "CCACHE_DIR": paths.OBJECTS,
        "CCACHE_MAXSIZE": "0",  # `cache prune` keeps the size
        "CCACHE_TEMPDIR": "/tmp/.ccache",
        "CCACHE_NOINODECACHE": "1",
        "CCACHE_STATSLOG": f"{paths.STEP}/ccache.log",
        # ccache's direct mode overlooks a new header that shadows an old one. It hashes this
        # variable, which GCC ignores, so a changed set of files falls back on the preprocessor.
        "OBJCPLUS_INCLUDE_PATH": "/" + digest(space.root.key, visible),
    }
    compilers = {"ccache": toolchain.gcc.key}
    if toolchain.toolkit:
        # nvcc's host compiler gets its flags behind ccache's back.
        host_flags = (space.step / "copt").read_text()
        compilers["ccache-nvcc"] = digest(toolchain.gcc.key, toolchain.toolkit.key, host_flags)
    for name, key in compilers.items():
        variables = common | {"CCACHE_COMPILERCHECK": f"string:{key}"}
        tell(space, name, (word for pair in variables.items() for word in pair))


def trace(space: Workspace) -> set[str]:
    return set(_lines(space.step / "trace"))


def cache_use(space: Workspace) -> tuple[int, int]:
    """How many compilations were reused, and how many were not."""
    lines = _lines(space.step / "ccache.log")
    hits = lines.count("direct_cache_hit") + lines.count("preprocessed_cache_hit")
    return hits, lines.count("cache_miss")


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.is_file() else []


def _offer_downloads_to_cmake(space: Workspace) -> None:
    """FetchContent takes a download that has its name. Every CMake run reads a toolchain file."""
    lines = (
        f"set(FETCHCONTENT_SOURCE_DIR_{each.name.upper()} "
        f'"{paths.DOWNLOADS}/{each.name}" CACHE PATH "")\n'
        for each in space.target.settings.download
        if each.unpack
    )
    (space.step / _CMAKE_FILE).write_text("".join(lines))
    space.export({"CMAKE_TOOLCHAIN_FILE": f"{paths.STEP}/{_CMAKE_FILE}"})
