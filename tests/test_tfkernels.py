"""The kernel library: its wheels, its C++ tests and its tarball. Its own tests are in src/tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import REPOSITORY, make, pip_install, require, tfbuild

# Its tests share a build.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tfkernels")]
PROGRAM = """
#include <stdio.h>
#include <tfkernels.h>
int main(void) {
  const float data[] = {1, 2, 3, 4};
  const int64_t shape[] = {2, 2};
  TFK_Tensor *a = tfk_tensor_wrap(data, shape, 2, NULL), *product = tfk_matmul(a, a, 0, 0, NULL);
  printf("%g %s\\n", tfk_tensor_data(product)[3], tfk_code_path(NULL));
  return 0;
}
"""
USER = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(tfkernels 0.1 REQUIRED)
add_executable(user main.c)
target_link_libraries(user tfkernels::tfkernels)
"""


@pytest.mark.long
def test_the_cuda_wheel_holds_gpu_code_and_runs_without_a_driver(tmp_path):
    command = (
        "wheel",
        "--py=3.11",
        "--cuda=13",
        "--cuda-arch=7.5",
        "--locked",
        "--json",
        "-o",
        tmp_path,
    )
    target = tfbuild(*command, cwd=REPOSITORY).target
    assert target["build"]["gpu_architectures"] == ["compute_75", "sm_75"]
    assert (
        target["wheel"].startswith("tfkernels_cu13-") and target["tests"]["cases"]["passed"] > 100
    )


PRODUCT = "import numpy, tfkernels as k; a = numpy.full((2, 3), 2, 'f4'); print(k.matmul(a, a.T)[0, 0], k.build_info()['code_path'])"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """For the Python that runs these tests."""
    folder, host = tmp_path_factory.mktemp("tfkernels"), "{}.{}".format(*sys.version_info)
    run = tfbuild("wheel", "--py", host, "--json", "-o", folder, cwd=REPOSITORY)
    return folder / run.target["wheel"]


@pytest.fixture(scope="module")
def python(wheel):
    return pip_install(wheel.with_name("venv"), wheel)


def test_the_wheel_passes_when_it_is_tested_again(wheel):
    assert "passed" in tfbuild("test", wheel, "-o", wheel.parent, cwd=REPOSITORY).stdout


def test_the_wheel_computes_when_plain_pip_installs_it(python):
    assert subprocess.check_output([python, "-c", PRODUCT], text=True).startswith("12.0 ")


def test_the_wheel_takes_avx512_where_the_cpu_has_it(python):
    path = subprocess.check_output([python, "-c", PRODUCT], text=True, env={}).split()[1]
    assert (path == "avx512") == ("avx512f" in Path("/proc/cpuinfo").read_text().split())


@pytest.mark.parametrize(("cpu", "path"), [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_the_wheel_computes_on_an_older_cpu(python, cpu, path):
    require(shutil.which("qemu-x86_64"), "Debian's qemu-user is not installed")
    old_cpu = ["qemu-x86_64", "-cpu", cpu, python, "-c", PRODUCT]
    assert subprocess.check_output(old_cpu, text=True, env={}) == f"12.0 {path}\n"


def test_the_cxx_tests_pass():
    require(os.path.isdir("/usr/src/googletest"), "Debian's googletest is not installed")
    assert "100% tests passed" in make("cpp-tests", "ARCH=x86_64")


@pytest.mark.parametrize(
    ("arch", "fastest"),
    [
        ("x86_64", ("avx512", "avx2", "portable")),
        pytest.param("aarch64", ("neon",), marks=pytest.mark.long),
    ],
)
def test_a_c_program_compiles_against_the_reproducible_tarball(project, tmp_path, arch, fastest):
    make("libtfkernels", f"ARCH={arch}", f"DIST={tmp_path}/a")
    make("libtfkernels", f"ARCH={arch}", f"DIST={tmp_path}/b", TFBUILD_NO_CACHE=1, TZ="Asia/Tokyo")
    first, second = sorted(tmp_path.glob(f"?/libtfkernels-0.1.0-linux-{arch}.tar.gz"))
    assert first.read_bytes() == second.read_bytes()
    user = project(
        files={"main.c": PROGRAM, "CMakeLists.txt": USER, "library.tar.gz": first.read_bytes()}
    )
    script = """
        tar -xf library.tar.gz -C /usr/local --strip-components=1
        gcc -std=c99 -pedantic -Werror main.c $(pkg-config --cflags --libs tfkernels) && ./a.out
        cmake -B build >&2 && cmake --build build >&2 && build/user
    """
    lines = user.tfbuild(
        "run", "--py=3.11", f"--arch={arch}", "--", "bash", "-ec", script
    ).stdout.splitlines()
    assert lines in [[f"22 {path}"] * 2 for path in fastest]
