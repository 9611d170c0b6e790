"""Real projects for musl, and a CPython that was compiled for it. Run by `make corpus`."""

import re
import shutil

import pytest

from real import ON_MUSL, download, flags, index_files, sdist, unpacked
from support import AUDITWHEEL_ACCEPTS, CMAKE_PYPROJECT, REPOSITORY, members, tfbuild

MUSL = ("--libc=musl", "--py=3.13", "--json")
BOTH_CPUS = "--arch=x86_64,aarch64"
TESTED = ("markupsafe", "msgpack", "brotli", "kiwisolver", "ujson", "greenlet")
CPYTHON = (
    "https://deb.debian.org/debian/pool/main/p/python3.13/python3.13_3.13.5.orig.tar.xz",
    "93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640",
)


@pytest.mark.parametrize("name", [*TESTED, "tfkernels"])
def test_it_passes_its_tests_and_auditwheel_and_rebuilds_on_both_cpus(name, tmp_path):
    source = REPOSITORY if name == "tfkernels" else sdist(name)
    own = [] if name == "tfkernels" else flags(name)
    run = tfbuild("wheel", source, *MUSL, BOTH_CPUS, *own, "-o", "wheelhouse", cwd=tmp_path)
    assert [target["tests"]["attempts"] for target in run.json["targets"]] == [1, 1]
    tfbuild("rebuild", "wheelhouse", cwd=tmp_path)
    audit = ("--test-requires=auditwheel", f"--test-command={AUDITWHEEL_ACCEPTS}")
    tfbuild("test", *tmp_path.glob("wheelhouse/*.whl"), *audit, "-o", "audited", cwd=tmp_path)


@pytest.mark.parametrize("name", [name for name in ON_MUSL if name not in TESTED])
def test_it_builds_as_it_stands_with_the_published_wheels_modules(name, tmp_path):
    only_imports = ("--test-command=", "--before-test=")
    run = tfbuild(
        "wheel", sdist(name), *MUSL, "--arch=x86_64", *only_imports, cwd=tmp_path, status=None
    )
    if refusal := ON_MUSL[name].get("refused"):
        assert refusal in run.stderr
        return
    assert run.target["status"] == "passed"

    def modules(wheel):
        return {each for each in members(wheel) if each.endswith(".so") and ".libs/" not in each}

    pattern = rf"-{ON_MUSL[name]['version']}-cp\d+-(cp313|abi3)-.*musllinux_1_._x86_64"
    for file in [file for file in index_files(name) if re.search(pattern, file[0])][:1]:
        assert modules(tmp_path / "wheelhouse" / run.target["wheel"]) == modules(download(*file))


@pytest.mark.parametrize("name", ["numpy", "pillow", "kiwisolver", "cryptography", "ruff", "lxml"])
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_its_published_wheels_raise_no_false_alarm(name, arch, tmp_path):
    pattern = rf"-(cp312|cp39|abi3|none)-.*musllinux_1_._{arch}\.whl"
    files = [file for file in index_files(name) if re.search(pattern, file[0])]
    wheels = [download(*file) for file in (files[0], files[-1])]
    report = tfbuild("verify", "--json", *wheels, cwd=tmp_path).json
    assert [entry["ok"] for entry in report["wheels"]] == [True, True]


def test_an_abi3_module_of_nanobind_throws_on_both_cpus(project):
    cmake = """
        cmake_minimum_required(VERSION 3.26)
        project(demo LANGUAGES CXX)
        find_package(Python COMPONENTS Interpreter Development.Module Development.SABIModule)
        find_package(nanobind CONFIG REQUIRED)
        nanobind_add_module(demo STABLE_ABI demo.cpp)
        install(TARGETS demo LIBRARY DESTINATION .)
    """
    source = """
        #include <nanobind/nanobind.h>
        #include <vector>
        NB_MODULE(demo, m) { m.def("at", [](int i) { return std::vector{7}.at(i); }); }
    """
    check = """
        import demo, unittest
        assert demo.at(0) == 7
        unittest.TestCase().assertRaises(IndexError, demo.at, 1)
    """
    pyproject = CMAKE_PYPROJECT.replace('"scikit-build-core"', '"scikit-build-core", "nanobind"')
    pyproject += '[tool.scikit-build]\n    wheel.py-api = "cp312"'
    files = {"CMakeLists.txt": cmake, "demo.cpp": source, "check.py": check}
    demo = project(files=files | {"pyproject.toml": pyproject})
    demo.wheel("--libc=musl", BOTH_CPUS, "--test-command=python {project}/check.py", py="3.12,3.13")
    assert [wheel.name for wheel in demo.wheels()] == [
        f"demo-1.0-cp312-abi3-musllinux_1_2_{arch}.whl" for arch in ("aarch64", "x86_64")
    ]


def test_wheels_work_on_a_cpython_that_was_compiled_for_musl(project, tmp_path):
    demo = project()
    for name in ("markupsafe", "kiwisolver"):
        source = unpacked(name, tmp_path / name)
        tfbuild("wheel", *MUSL, "--arch=x86_64", "-o", tmp_path / "wheels", cwd=source)
    for wheel in (tmp_path / "wheels").glob("*.whl"):
        demo.write({f"site/{name}": data for name, data in members(wheel).items() if data})
    shutil.copyfile(download(*CPYTHON), demo.folder / "python.tar.xz")
    check = """
        import sys, sysconfig, kiwisolver, markupsafe._speedups
        assert sysconfig.get_config_var("SOABI") == "cpython-313-x86_64-linux-musl"
        assert markupsafe.escape("<") == "&lt;"
        solver = kiwisolver.Solver()
        try:
            solver.removeConstraint(kiwisolver.Variable() >= 0)
        except kiwisolver.UnknownConstraint:
            maps = open("/proc/self/maps").read()
            assert "compat" not in maps and "kiwisolver.libs/libstdc++" in maps
            print("caught")
    """
    demo.write({"check.py": check})
    script = """
        tar xf python.tar.xz && cd Python-* && ./configure -q --disable-test-modules OPT=-O0 &&
        make -s -j$(nproc) > /dev/null && PYTHONPATH=../site ./python ../check.py
    """
    run = demo.tfbuild("run", "--libc=musl", "--py=3.13", "bash", "-c", script)
    assert run.stdout.split()[-1] == "caught"
