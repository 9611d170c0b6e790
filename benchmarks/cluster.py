"""Times a cluster of one worker and of two, each held to one core."""

import json
import os
import statistics
import sys
import time
import uuid
from collections import defaultdict
from functools import partial

import psutil

import real
from dask_cluster import Cluster
from support import Project, environment, module, write
from tfbuild.cache import default_root
from tfbuild.util.trees import remove
from timing import TFBUILD, Times, call, ours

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
MOVED = 200
# With the step's own core held, every compile goes to the other worker.
ALL_MOVE = """
    exec 9< /run/jobs/core-0
    python -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    find . -name 'tiny*.c' | xargs -r -P4 -n1 $CC -c
    exec 9<&-
    module demo.c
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
    for _ in range(rounds):
        for count in (1, 2):
            measure(f"{case}, workers: {count}", count)
    times.show()
    print("| | steps | compiles moved | the scheduler's CPU, s | MB on the network |")
    for name, rows in costs.items():
        medians = (f"{statistics.median(column):.3g}" for column in zip(*rows, strict=True))
        print(f"| {name} | {' | '.join(medians)} |")


def task_costs(folder, _):
    """Of one task, from the difference between a build of many tiny files and one of none."""
    results = {}
    with Cluster(folder / "cluster") as cluster:
        cluster.with_workers("first", "second")
        members = [cluster.scheduler, *cluster.workers.values()]

        def measure(work):
            """Each member's seconds of CPU, the kB on the network, and the seconds that passed."""

            def now():
                return [*map(cpu_seconds, members), loopback_bytes() / 1000, time.monotonic()]

            before = now()
            work()
            return [after - earlier for earlier, after in zip(before, now(), strict=True)]

        idle = measure(lambda: time.sleep(5))
        for name, count in (("warm-up", 1), ("a step", 0), ("compiles", MOVED)):
            files = {f"tiny{n}.c": f"int tiny{n};" for n in range(count)}
            project = Project(folder / name, ALL_MOVE, files=files)
            *cpu, sent, seconds = measure(partial(project.wheel, cluster.flag, "--no-test"))
            assert tasks_of(project.output) == (1, count)
            busy = [used - rest * seconds / idle[-1] for used, rest in zip(cpu, idle, strict=False)]
            results[name] = (
                busy[0] * 1000,
                sum(busy[1:]) * 1000,
                sent - idle[-2] * seconds / idle[-1],
            )
    pairs = zip(results["compiles"], results["a step"], strict=True)
    rows = {"a step": results["a step"], "a moved compile": [(a - b) / MOVED for a, b in pairs]}
    print("| beyond idling | the scheduler's CPU, ms | the workers' own, ms | kB on the network |")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.0f}' for value in row)} |")
    print(f"| an idle scheduler, each second | {idle[0] / idle[-1] * 1000:.0f} |")
