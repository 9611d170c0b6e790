"""Cross builds, and tests under the emulator."""

import pytest

from support import CMAKE_PYPROJECT, answers, returning, tfbuild

STORY = """
import importlib.machinery, platform, subprocess, sysconfig
from packaging.markers import default_environment
told = [
    platform.machine(),
    sysconfig.get_platform(),
    sysconfig.get_config_var("EXT_SUFFIX"),
    sysconfig.get_config_var("SOABI"),
    importlib.machinery.EXTENSION_SUFFIXES[0],
    default_environment()["platform_machine"],
    *(subprocess.getoutput(command) for command in ("uname -m", "gcc -dumpmachine", "c++ -dumpmachine")),
]
assert all("aarch64" in each for each in told), told
"""


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.9", pytest.param("3.14t", marks=pytest.mark.long)])
def test_a_build_is_told_one_story_and_can_run_what_it_compiles(project, python):
    script = """
        python story.py
        echo 'int main(void) { return 0; }' | gcc -xc - -o probe
        ./probe; env ./probe; printf 'all:\\n\\t./probe' | make -f -
        python -c 'import os, subprocess; subprocess.check_call("./probe"); assert os.system("./probe") == 0'
        module demo.c
    """
    demo = project(script, files={"story.py": STORY}, requires=["packaging"])
    assert (
        demo.wheel("--arch=arm64", answers(42), py=python).target["tests"]["execution"]
        == "emulated"
    )


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.11", pytest.param("3.14t", marks=pytest.mark.long)])
def test_cmake_names_a_module_for_the_target_without_asking_the_interpreter(project, python):
    files = {
        "pyproject.toml": CMAKE_PYPROJECT,
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.24)
            project(demo C)
            find_package(Python REQUIRED COMPONENTS Development.Module)
            python_add_library(demo MODULE WITH_SOABI demo.c)
            install(TARGETS demo DESTINATION .)
        """,
    }
    demo = project(files=files)
    demo.wheel("--arch=aarch64", answers(42), py=python)
    assert f"demo.cpython-{python.replace('.', '')}-aarch64-linux-gnu.so" in demo.members()


@pytest.mark.slow
def test_setuptools_runs_numpy_natively_but_compiles_against_the_targets(project):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools", "numpy"]',
        "setup.py": """
            import numpy
            from setuptools import Extension, setup
            assert "x86_64" in numpy._core._multiarray_umath.__file__
            include = numpy.get_include()
            extension = Extension("demo", ["demo.c"], [include], library_dirs=[f"{include}/../lib"], libraries=["npymath"])
            setup(name="demo", version="1", py_modules=[], ext_modules=[extension])
        """,
        "demo.c": returning("(long)npy_half_to_float(0x4200)", "#include <numpy/halffloat.h>"),
    }
    assert (
        project(files=files)
        .wheel("--arch=aarch64", answers(3))
        .target["wheel"]
        .endswith("_aarch64.whl")
    )


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", " || true"])
def test_a_build_that_imports_its_own_module_goes_on_under_emulation(project, ending):
    stub = "python -c 'import demo; print(demo.answer())' > $OUT/demo.pyi"
    script = f"module demo.c; cd $OUT; {stub}{ending}"
    # Many a backend removes its build folder when it fails.
    demo = project(f"trap 'test $? = 0 || rm $OUT/*' EXIT; {script}")
    assert "building again under emulation" in demo.wheel("--arch=aarch64").stderr
    assert demo.members()["demo.pyi"] == b"42\n"


@pytest.mark.slow
def test_tests_can_start_python_scripts_programs_and_workers_on_an_armv8_0_cpu(project):
    check = """
        import ctypes, multiprocessing, os, platform, subprocess, sys
        if __name__ == "__main__":
            assert platform.machine() == "aarch64" and os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"
            has_lse_atomics = bool(ctypes.CDLL(None).getauxval(16) & 1 << 8)
            assert str(has_lse_atomics) == sys.argv[1]
            for command in ([sys.executable, "-c", "import demo"], ["script"], ["program"], ["sh", "-c", "program"]):
                subprocess.run(command, check=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(abs, [-1]) == [1]
    """
    script = """
        module demo.c
        scripts=$OUT/demo-1.0.data/scripts; mkdir -p $scripts
        printf '#!python\\nimport demo' > $scripts/script; chmod +x $scripts/script
        echo 'int main(void) { return 0; }' | gcc -xc - -o $scripts/program
    """
    demo = project(script, files={"check.py": check})
    demo.wheel("--arch=aarch64", "--glibc=2.17", "--test-command=python {project}/check.py False")
    command = "--test-command=python {project}/check.py True"
    run = demo.tfbuild("test", *demo.wheels(), "--emulated-cpu=neoverse-n1", command, "--json")
    assert (run.target["status"], run.target["tests"]["execution"]) == ("passed", "emulated")


@pytest.mark.slow
def test_a_wheel_is_tested_without_its_project(project, tmp_path):
    demo = project()
    demo.wheel("--arch=aarch64", "--no-test")
    assert "emulated" in tfbuild("test", *demo.wheels(), answers(42), cwd=tmp_path).stdout
    tfbuild("test", *demo.wheels(), answers(41), cwd=tmp_path, status=1)
