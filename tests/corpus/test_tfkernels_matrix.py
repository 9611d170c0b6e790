"""The kernel library's wider matrix. Run by `make corpus`."""

from support import REPOSITORY, make, members, tfbuild
from tfbuild.platforms import PYTHONS


def test_both_architectures_and_all_cuda_flavours_give_six_tested_wheels(tmp_path):
    matrix = ("--py=3.11", "--arch=x86_64,aarch64", "--cuda=none,12,13")
    targets = tfbuild("wheel", *matrix, "--locked", "--json", "-o", tmp_path, cwd=REPOSITORY).json[
        "targets"
    ]
    assert len(list(tmp_path.glob("*.whl"))) == 6
    for target in targets:
        assert target["tests"]["cases"]["passed"] > 100
        assert bool(target["build"]["gpu_architectures"]) == bool(target["cuda"])
        assert {"tfkernels/_core.pyi", "tfkernels/py.typed"} <= members(
            tmp_path / target["wheel"]
        ).keys()


def test_the_cpu_wheel_builds_for_every_python(tmp_path):
    targets = tfbuild("wheel", "--locked", "--json", "-o", tmp_path, cwd=REPOSITORY).json["targets"]
    assert [each["python"] for each in targets if each["tests"]["cases"]["passed"] > 100] == list(
        PYTHONS
    )


def test_the_cxx_tests_pass_on_arm64_and_under_sanitizers():
    assert make("cpp-tests", "sanitize", "ARCH=aarch64").count("100% tests passed") == 2
