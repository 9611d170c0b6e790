"""What is said of GPU tests, and what `gpu-runner` asks of a release.

The GPU is made up: device files, and a driver that starts only if it finds the one for memory.
"""

import shutil

import pytest
import yaml

from servers import LOGIN, package_index
from support import TFBUILD, Project, answers, tfbuild, write
from tfbuild.executors.gpu import find_gpu

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gpu-runner")]

DRIVER = """
#include <unistd.h>
int cuInit(int flags) { return access("/dev/nvidia-uvm", F_OK) ? 999 : 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
"""
SETTINGS = """
    py = "3.11"
    cuda = ["none", "13"]
    gpu-runner = ["self-hosted", "gpu"]
    test-command = "true"
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if find_gpu():
        pytest.skip("this machine's own driver would be found first")
    demo = Project(tmp_path_factory.mktemp("gpu"), settings=SETTINGS, files={"driver.c": DRIVER})
    command = "gcc -shared -fPIC driver.c -o /output/libcuda.so.1"
    demo.tfbuild("run", "--cuda=none", "-o", "build", "sh", "-c", command)
    demo.wheel()
    return demo


@pytest.fixture
def gpu_machine(built, bubblewrap):
    def command(devices):
        program = [*bubblewrap, "--dev", "/dev", "--tmpfs", "/run"]
        program += ["--ro-bind", built.folder / "build", "/run/opengl-driver/lib"]
        for device in devices:
            program += ["--dev-bind", "/dev/null", f"/dev/{device}"]
        return program

    return command


@pytest.fixture
def on_gpu(built, gpu_machine):
    def run(*arguments, devices=("nvidia0", "nvidia-uvm"), **options):
        program = [*gpu_machine(devices), *TFBUILD]
        return built.tfbuild(*arguments, "--json", program=program, **options)

    return run


def cuda_wheel(built):
    return next(built.output.glob("demo_cu13*.whl"))


def test_a_driver_that_does_not_start_is_reported_and_tried_again(on_gpu, tmp_path):
    for _ in range(2):
        run = on_gpu("wheel", "--only=*cu13", "-o", tmp_path, devices=["nvidia0"])
        assert (run.target["tests"]["gpu"], run.target["tests"]["reused"]) == ("not run", False)
    assert "CUDA error 999" in run.stderr and "sudo nvidia-modprobe -u" in run.stderr


def test_the_drivers_helper_is_asked_for_the_missing_device(built, on_gpu, tmp_path):
    write(tmp_path, {"nvidia-modprobe": "#!/bin/sh\ntouch /dev/nvidia-uvm\n"})
    (tmp_path / "nvidia-modprobe").chmod(0o755)
    command = ("test", cuda_wheel(built), "-o", tmp_path, answers(42))
    run = on_gpu(*command, devices=["nvidia0"], env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert run.target["tests"]["gpu"] == "run"


def test_imports_alone_run_no_gpu_code(built, on_gpu, tmp_path):
    run = on_gpu("test", cuda_wheel(built), "-o", tmp_path, "--test-command=")
    assert run.target["tests"]["gpu"] == "not run"


def test_a_cuda_wheel_is_published_only_once_it_has_passed_on_a_gpu(built, on_gpu, tmp_path):
    jobs = tmp_path / "jobs"
    shutil.copytree(built.output, jobs / "built")
    with package_index(tmp_path / "index") as (url, _):
        command = ("publish", jobs, "--repository-url", url)
        refusal = tfbuild(*command, cwd=tmp_path, env=LOGIN, status=1).stderr
        assert refusal.count("GPU code was not run") == 1 and "-cu13: its GPU" in refusal
        on_gpu("test", cuda_wheel(built), "-o", jobs / "gpu")
        assert tfbuild(*command, cwd=tmp_path, env=LOGIN).stdout.count("uploaded") == 2
    assert "with a GPU" in tfbuild("report", jobs).stdout


@pytest.mark.parametrize(("label", "arch"), [("gpu", "x86_64"), ("ARM64", "aarch64")])
def test_the_nightly_and_the_release_wait_for_a_job_on_that_runner(project, label, arch):
    demo = project(settings=SETTINGS)
    demo.tfbuild("generate", "workflows", "--arch=x86_64,aarch64", f"--gpu-runner={label}")
    for name in ("nightly", "release"):
        jobs = yaml.safe_load(demo.files(".github")[f"tfbuild-{name}.yml"])["jobs"]
        (row,) = jobs["test"]["strategy"]["matrix"]["include"]
        assert (row["name"], row["runner"]) == (f"{arch}-cu13", [label])
        assert "test" in jobs["publish"]["needs"]


def test_a_gpu_runner_needs_a_test_command(project):
    run = project(settings=SETTINGS).tfbuild("generate", "workflows", "--test-command=", status=2)
    assert "gpu-runner has nothing to run" in run.stderr


def test_on_a_cluster_the_worker_with_the_gpu_tests_the_cuda_wheel(
    built, gpu_machine, cluster, tmp_path
):
    cluster.add_worker("plain")
    cluster.add_worker("with-gpu", within=gpu_machine(("nvidia0", "nvidia-uvm")))
    cluster.wait_for_workers()
    target = built.wheel(
        cluster.flag, "--only=*cu13", "--test-command=: here", "-o", tmp_path / "out"
    ).target
    assert (target["tests"]["gpu"], target["stages"][-1]["worker"]) == ("run", "with-gpu")
