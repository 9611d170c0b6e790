"""GCC's versions, and modern C++ on each tag's old libstdc++."""

import pytest

from support import PROJECTS, answers, returning

SCRIPT = """
export CC="$CXX -std=c++20 -O1 -pthread"
library $OUT/libother.so other.cpp &
$CC -fPIC -I$INCLUDE -c checks.cpp
wait
module checks.o -L$OUT -lother
"""
CHECK = """
import subprocess, sys
for order in ("numpy, checks", "checks, numpy"):
    code = f"import {order}; assert numpy.fft.fft([1, 1])[0] == 2; print(checks.failed())"
    failed = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert failed in sys.argv[1:] + [""], failed
"""


@pytest.mark.parametrize(
    ("arch", "glibc", "compiler"),
    [
        ("x86_64", "2.28", "gcc"),
        pytest.param("x86_64", "2.17", "gcc", marks=pytest.mark.slow),
        pytest.param("x86_64", "2.34", "gcc", marks=[pytest.mark.slow, pytest.mark.long]),
        pytest.param("aarch64", "2.28", "gcc", marks=pytest.mark.slow),
        pytest.param("x86_64", "2.28", "clang", marks=pytest.mark.slow),
        pytest.param("x86_64", "2.17", "clang", marks=[pytest.mark.slow, pytest.mark.long]),
        pytest.param("aarch64", "2.28", "clang", marks=[pytest.mark.slow, pytest.mark.long]),
    ],
)
def test_two_shared_objects_share_one_cxx_runtime_beside_numpy(project, arch, glibc, compiler):
    sources = {path.name: path.read_bytes() for path in (PROJECTS / "cxx").iterdir()}
    demo = project(SCRIPT, f'compiler = "{compiler}"', sources | {"check.py": CHECK})
    # A newer libstdc++ throws ios::failure of the other string ABI; docs/concepts/toolchain.md has it.
    known = "'ios::failure;'" if glibc == "2.17" else ""
    command = f"--test-command=python {{project}}/check.py {known}"
    target = demo.wheel(
        f"--arch={arch}", f"--glibc={glibc}", "--test-requires=numpy", command
    ).target
    assert target["wheel"].endswith(f"-manylinux_{glibc.replace('.', '_')}_{arch}.whl")
    assert (target["build"]["bundled"], target["build"]["findings"]) == ([], [])


@pytest.mark.slow
def test_the_gcc_version_is_a_setting(project):
    demo = project(files={"demo.c": returning("__GNUC__")})
    assert (
        "gcc 13 manylinux_2_28_x86_64 on x86_64"
        in demo.wheel("--gcc=13", answers(13)).target["toolchain"]
    )
