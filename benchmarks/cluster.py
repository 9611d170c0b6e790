"""Times a cluster of one worker and of two, each held to one core."""

import json
import os
import statistics
import sys
from collections import defaultdict

import psutil

import real
from dask_cluster import Cluster
from support import environment, write
from timing import TFBUILD, Times, call, ours

FILES = 40
SIX = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")
PYPROJECT = """
    [build-system]
    requires = ["scikit-build-core", "pybind11"]
    build-backend = "scikit_build_core.build"
    [project]
    name = "forty"
    version = "1.0"
"""
CMAKE = """
    cmake_minimum_required(VERSION 3.24)
    project(forty CXX)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    find_package(pybind11 CONFIG REQUIRED)
    file(GLOB sources *.cpp)
    pybind11_add_module(forty ${sources})
    install(TARGETS forty DESTINATION .)
"""
BINDING = """
    #include <pybind11/pybind11.h>
    #include <pybind11/stl.h>
    struct Table{n} {{ std::map<std::string, std::vector<double>> rows; }};
    void bind{n}(pybind11::module_& m) {{
      pybind11::class_<Table{n}>(m, "Table{n}").def(pybind11::init<>())
          .def_readwrite("rows", &Table{n}::rows);
    }}
"""


def forty_files(folder):
    """One module, whose files each bind a class with pybind11."""
    others = range(1, FILES)
    main = "#include <pybind11/pybind11.h>\n"
    main += "".join(f"void bind{n}(pybind11::module_&);\n" for n in others)
    main += f"PYBIND11_MODULE(forty, m) {{ {' '.join(f'bind{n}(m);' for n in others)} }}\n"
    files = {f"bind{n}.cpp": BINDING.format(n=n) for n in others}
    return write(
        folder, files | {"main.cpp": main, "pyproject.toml": PYPROJECT, "CMakeLists.txt": CMAKE}
    )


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


def speed_up(folder, rounds):
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("error: this needs two cores")
    kiwi = real.unpacked("kiwisolver", folder / "kiwisolver")
    forty = forty_files(folder / "forty")
    output = kiwi.with_name("wheels")

    def one_target(flag):
        command = (
            TFBUILD,
            "wheel",
            "--py=3.12",
            "--no-older-tag",
            "--no-cache",
            flag,
            "-o",
            output,
        )
        call(*command, cwd=forty, env=environment())

    cases = {
        "kiwisolver, 6 Pythons": lambda flag: ours(kiwi, "kiwisolver", SIX, "--no-cache", flag),
        f"one module of {FILES} files": one_target,
    }
    with Cluster(folder / "one") as one, Cluster(folder / "two") as two:
        clusters = {"1 worker": one, "2 workers": two}
        for count, cluster in enumerate(clusters.values(), 1):
            for core in cores[:count]:
                cluster.add_worker(f"core-{core}", within=["taskset", "-c", core])
            cluster.wait_for_workers()
        times = Times()
        costs = defaultdict(list)
        for _ in range(rounds):
            for name, build in cases.items():
                for size, cluster in clusters.items():
                    cpu = cpu_seconds(cluster.scheduler)
                    sent = loopback_bytes()
                    times.measure(f"{name}: {size}", build, cluster.flag)
                    cpu = cpu_seconds(cluster.scheduler) - cpu
                    sent = (loopback_bytes() - sent) / 10**6
                    costs[f"{name}: {size}"].append((*tasks_of(output), cpu, sent))
        times.show()
    print("| | steps | compiles moved | the scheduler's CPU, s | MB on the network |")
    for name, rows in costs.items():
        medians = (f"{statistics.median(column):.3g}" for column in zip(*rows, strict=True))
        print(f"| {name} | {' | '.join(medians)} |")
