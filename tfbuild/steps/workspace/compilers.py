"""Configuring the compiler launcher in a workspace, and reading what it saw."""

from collections.abc import Iterable, Mapping, Set

from tfbuild.steps.workspace.cpuinfo import cpuinfo
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util.digests import digest

_JOB_VARIABLES = (
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "MAX_JOBS",
    "NPY_NUM_BUILD_JOBS",
    "TFBUILD_BUILD_JOBS",
)
_CMAKE_FILE = "toolchain.cmake"
_IDLE_TOOLS = "/run/no-strip"
# It changes no file, but makes the copy that -o asks for.
_IDLE_STRIP = """#!/bin/bash
while (($#)); do
  case $1 in
    -o) output=$2 && shift ;;
    -[RKN]) shift ;;
    -*) ;;
    *) input=$1 ;;
  esac
  shift
done
[[ ! $output ]] || exec /usr/bin/cp -- "$input" "$output"
"""


def configure(space: Workspace) -> None:
    """Writes the launcher's files, and mounts the compiler cache and the cores' locks."""
    target = space.target
    settings = target.settings
    cores = space.services.cores
    level = [f"-march={target.cpu_level}"] if target.cpu_level else []
    debug = ["-g"] if settings.debug_symbols else []
    copt = [*level, *debug, *settings.copt]
    write_list(space, "cpu-level", level)
    write_list(space, "debug", debug)
    write_list(space, "copt", copt)
    build_id = ["-Wl,--build-id=sha1"] if settings.debug_symbols else []
    write_list(space, "linkopt", [*build_id, *settings.linkopt])
    for driver in space.toolchain.drivers:
        write_table(space, f"ccache-{driver.name}", _ccache_variables(space, driver, copt))
        for name, words in driver.settings.items():
            write_list(space, name, words)
    if "native-cpu" not in settings.waive:
        write_list(space, "portable", [])
    write_list(space, "trace", [])
    description = space.services.cache.folder() / "cpuinfo"
    description.write_text(cpuinfo(target, cores.count))
    space.mount("/proc/cpuinfo", description)
    space.mount(paths.JOBS, cores.folder)
    space.mount(f"{paths.JOBS}/twins", cores.folder / "twins", writable=True)
    if space.context.objects:
        space.mount(paths.OBJECTS, space.context.objects, writable=True)
    if space.services.offers:
        space.mount(paths.OFFERS, space.services.offers.folder)
    space.export(dict.fromkeys(_JOB_VARIABLES, str(space.services.jobs)))
    space.export(
        {
            "SOURCE_DATE_EPOCH": str(space.action.source_date_epoch),
            "CMAKE_INSTALL_PREFIX": paths.PREFIX,
        }
    )
    if settings.download:
        _offer_downloads_to_cmake(space)
    if settings.keeps_symbols:
        _stop_stripping(space)


def add_flags(space: Workspace, copt: Iterable[str], linkopt: Iterable[str]) -> None:
    """After those of the settings."""
    for name, words in (("copt", copt), ("linkopt", linkopt)):
        write_list(space, name, [*space.read(name).split("\0")[:-1], *words])


def write_list(space: Workspace, name: str, words: Iterable[str]) -> None:
    """Gives the launcher a list for this step."""
    space.write(name, "".join(word + "\0" for word in words))


def write_table(space: Workspace, name: str, table: Mapping[str, str]) -> None:
    """Gives the launcher keys and values in turn."""
    write_list(space, name, (word for pair in table.items() for word in pair))


def _ccache_variables(space: Workspace, driver: Driver, copt: list[str]) -> dict[str, str]:
    compilers = list(driver.layers)
    hidden: list[object] = []
    if driver.calls_host_compiler:
        # That compiler, which may be a `tool`, gets its flags behind ccache's back.
        compilers = [layer for each in space.toolchain.drivers for layer in each.layers]
        hidden = [
            copt,
            [layer.key for layer in space.root.layers if layer.path == paths.CHOSEN_TOOLS],
        ]
    python = space.target.python
    python_prefix = paths.python(python, space.target.platform.arch)
    key = digest([layer.key for layer in compilers], hidden)
    return {
        "CCACHE_DIR": paths.OBJECTS,
        "CCACHE_CONFIGPATH": "/dev/null",  # not one that a build left in the folder
        "CCACHE_MAXSIZE": "0",  # `cache prune` keeps the size
        "CCACHE_TEMPDIR": "/tmp/.ccache",
        "CCACHE_NOINODECACHE": "1",
        "CCACHE_STATSLOG": f"{paths.STEP}/ccache.log",
        "CCACHE_COMPILERCHECK": f"string:{key}",
        # Direct mode overlooks a new header that shadows an old one. `preprocess` does not.
        "CCACHE_NODIRECT": "1",
        "CCACHE_PREFIX": f"{paths.LAUNCHER}/compile",
        "CCACHE_PREFIX_CPP": f"{paths.LAUNCHER}/preprocess",
        "TFBUILD_KEYED_FOLDERS": "".join(f"{layer.path}/:" for layer in compilers),
        "TFBUILD_PYTHON_HEADERS": f"{python_prefix}/include/python{python.name}",
        "TFBUILD_SEVERAL_PASSES": "1" if driver.calls_host_compiler else "0",
    }


def trace(space: Workspace) -> set[str]:
    """The CPU flags and libraries that were on the compilers' command lines."""
    return set(space.read("trace").splitlines())


def traced(trace: Set[str], kind: str) -> set[str]:
    """What follows this word in the lines of a trace that begin with it."""
    return {line.removeprefix(f"{kind} ") for line in trace if line.startswith(f"{kind} ")}


def cache_use(space: Workspace) -> tuple[int, int]:
    """How many compilations were reused, and how many were not. All caches log as ccache does."""
    lines = space.read("ccache.log").splitlines()
    compiled = lines.count("cache_miss") + lines.count("preprocessor_error")
    return lines.count("preprocessed_cache_hit"), compiled


def set_cmake_variables(space: Workspace, variables: Mapping[str, str]) -> None:
    """Defaults for every CMake run, as each reads the toolchain file."""
    lines = (f'set({name} "{value}" CACHE STRING "")\n' for name, value in variables.items())
    space.write(_CMAKE_FILE, space.read(_CMAKE_FILE) + "".join(lines))
    space.export({"CMAKE_TOOLCHAIN_FILE": f"{paths.STEP}/{_CMAKE_FILE}"})


def _offer_downloads_to_cmake(space: Workspace) -> None:
    """FetchContent takes a download that has its name."""
    folders = {
        f"FETCHCONTENT_SOURCE_DIR_{each.name.upper()}": f"{paths.DOWNLOADS}/{each.name}"
        for each in space.target.settings.download
        if each.unpack
    }
    set_cmake_variables(space, folders)


def _stop_stripping(space: Workspace) -> None:
    """Many backends strip by themselves: through the linker, or through `strip`."""
    write_list(space, "keep-symbols", [])
    folder = space.services.cache.folder()
    prefixed = space.target.platform.triple().replace("-conda", "") + "-strip"
    for name in ("strip", "llvm-strip", prefixed):
        write(folder / name, _IDLE_STRIP, 0o755)
    space.mount(_IDLE_TOOLS, folder)
    set_cmake_variables(space, {"CMAKE_STRIP": f"{_IDLE_TOOLS}/strip"})
    space.export(
        {"PATH": f"{_IDLE_TOOLS}:{space.root.env['PATH']}", "SKBUILD_INSTALL_STRIP": "false"}
    )
