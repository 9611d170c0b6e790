"""Times a cluster of one worker and of two, each held to one core."""

import json
import os
import statistics
import sys
import uuid
from collections import defaultdict

import psutil

import real
from dask_cluster import Cluster
from support import environment, module, write
from tfbuild.cache import default_root
from tfbuild.util.trees import remove
from timing import TFBUILD, Times, call, few, ours

FILES = 40
SIX = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")
PYPROJECT = """
    [build-system]
    requires = ["scikit-build-core"]
    build-backend = "scikit_build_core.build"
    [project]
    name = "demo"
    version = "1.0"
"""
CMAKE = """
    cmake_minimum_required(VERSION 3.24)
    project(demo C CXX)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    file(GLOB sources *.cpp)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1)
    python_add_library(demo MODULE demo.c ${sources} WITH_SOABI)
    install(TARGETS demo DESTINATION .)
"""
PART = """
    #include <regex>
    bool matches{n}(const char* text) {{ return std::regex_match(text, std::regex("a{{{n}}}")); }}
"""


def forty_files(folder):
    """One module, whose C++ files each instantiate std::regex."""
    files = {f"part{n}.cpp": PART.format(n=n) for n in range(FILES)}
    files |= {"demo.c": module(), "pyproject.toml": PYPROJECT, "CMakeLists.txt": CMAKE}
    return write(folder, files)


def cpu_seconds(member):
    times = psutil.Process(member.process.pid).cpu_times()
    return times.user + times.system


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def tasks_of(output):
    """How many steps ran, and how many compiles moved."""
    targets = json.loads((output / ".tfbuild/manifest.json").read_text())["targets"]
    stages = [stage for target in targets for stage in target["stages"]]
    steps = sum(stage["name"] in ("build", "test") for stage in stages)
    return steps, sum(sum(stage.get("compiled_on", {}).values()) for stage in stages)


def six_targets(folder, rounds):
    source = real.unpacked("msgpack", folder / "msgpack")

    def build(*flags):
        ours(source, "msgpack", SIX, "--no-cache", *flags)

    compare("msgpack, 6 Pythons", build, folder / "msgpack/wheels", folder, rounds)


def one_target(folder, rounds):
    source = forty_files(folder / "forty")
    output = folder / "wheels"

    def build(*flags):
        words = ("wheel", "--py=3.12", "--no-older-tag", "--no-cache", *flags, "-o", output)
        call(TFBUILD, *words, cwd=source, env=environment())

    compare(f"one module of {FILES} files", build, output, folder, rounds)


def compare(case, build, output, folder, rounds):
    """A first, unoptimised build leaves the requirements where every later worker finds them."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("error: this needs two cores")
    times = Times()
    costs = defaultdict(list)

    def measure(name, count, *flags):
        with Cluster(folder / uuid.uuid4().hex) as cluster:
            for core in cores[:count]:
                borrows = ("layers", "downloads", "trees", "locks")
                cluster.add_worker(f"core-{core}", within=["taskset", "-c", core], borrows=borrows)
            cluster.wait_for_workers()
            cpu = cpu_seconds(cluster.scheduler)
            sent = loopback_bytes()
            times.measure(name, build, cluster.flag, *flags)
            cpu = cpu_seconds(cluster.scheduler) - cpu
            costs[name].append((*tasks_of(output), cpu, (loopback_bytes() - sent) / 10**6))

    remove(default_root() / "trees")
    measure(f"{case}, new workers, at -O0", 2, "--copt=-O0")
    for _ in range(few(rounds)):
        for count in (1, 2):
            measure(f"{case}, workers: {count}", count)
    times.show()
    print("| | steps | compiles moved | the scheduler's CPU, s | MB on the network |")
    for name, rows in costs.items():
        medians = (f"{statistics.median(column):.3g}" for column in zip(*rows, strict=True))
        print(f"| {name} | {' | '.join(medians)} |")
