"""CUDA wheels, built and tested without a GPU."""

import re

import pytest

from support import CMAKE_PYPROJECT, Project, answers, make_wheel, returning, tfbuild, write
from tfbuild.executors.gpu import find_gpu
from tfbuild.wheels.elf import read_elf

pytestmark = pytest.mark.slow

KERNEL = """
#include <string>
namespace { __global__ void add(int *x) { *x += 2; } }
extern "C" int launch() {
  int *x, value = std::stoi("40");
  if (cudaMalloc(&x, sizeof value) != cudaSuccess) return 42;
  cudaMemcpy(x, &value, sizeof value, cudaMemcpyHostToDevice);
  add<<<1, 1>>>(x);
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}
"""
SOURCES = {"kernel.cu": KERNEL, "demo.c": returning("launch()", "int launch(void);")}
CMAKE = SOURCES | {
    "pyproject.toml": CMAKE_PYPROJECT,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.24)
        project(demo C CXX CUDA)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        find_package(CUDAToolkit REQUIRED)
        python_add_library(demo MODULE demo.c kernel.cu WITH_SOABI)
        target_link_libraries(demo PRIVATE CUDA::cudart_static)
        install(TARGETS demo DESTINATION .)
    """,
}
NVCC = "$CUDA_HOME/bin/nvcc -Xcompiler=-fPIC -c kernel.cu {}; module demo.c kernel.o -L$CUDA_HOME/lib64 -lstdc++ "
STATIC = "-lcudart_static -lrt -ldl -lpthread"


@pytest.mark.long
def test_both_toolkits_on_both_architectures_give_the_declared_code_reproducibly(project):
    demo = project(files=CMAKE)
    run = demo.wheel("--cuda=12,13", "--arch=x86_64,aarch64", "--cuda-arch=sm_90a,8.0", answers(42))
    assert [wheel.name.split("-")[0] for wheel in demo.wheels()] == ["demo_cu12"] * 2 + [
        "demo_cu13"
    ] * 2
    for target in run.json["targets"]:
        assert target["build"]["gpu_architectures"] == ["compute_80", "sm_80", "sm_90a"]
        assert target["tests"]["gpu"] == (
            "run" if find_gpu() and target["arch"] == "x86_64" else "not run"
        )
    assert "GPU code not run" in run.stderr
    assert demo.tfbuild("rebuild", "wheelhouse", "-j3").stdout.count("same bytes") == 4


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A project that was built for machine code, PTX and a family, and its target's record."""
    script = NVCC.format("") + STATIC + "; cuobjdump -lelf -lptx $OUT/*.so > $OUT/listed"
    settings = 'cuda = 13\ncuda-arch = "sm_75 compute_100 sm_120f"\nvariant-mark = "local"'
    demo = Project(tmp_path_factory.mktemp("cuda"), script, settings, SOURCES)
    return demo, demo.wheel().target


@pytest.mark.xdist_group("cuda")
def test_the_gpu_code_that_is_recorded_is_what_cuobjdump_lists(mixed):
    demo, target = mixed
    listed = re.findall(r"(sm_\w+)\.(cubin|ptx)", demo.members()["listed"].decode())
    found = target["build"]["gpu_architectures"]
    assert found == ["compute_100", "sm_100", "sm_120f", "sm_75"]
    assert {each.rstrip("f") for each in found} == {
        (n if kind == "cubin" else n.replace("sm", "compute")).rstrip("f") for n, kind in listed
    }


@pytest.mark.xdist_group("cuda")
def test_the_variant_can_be_a_local_version(mixed):
    assert mixed[1]["wheel"].startswith("demo-1.0+cu13-")


@pytest.mark.xdist_group("cuda")
def test_nvcc_is_cached(mixed):
    demo, first = mixed
    demo.write({"notes.txt": ""})
    second = demo.wheel().target
    assert second["sha256"] == first["sha256"]
    assert (second["build"]["objects_compiled"], second["build"]["objects_reused"]) == (0, 1)


@pytest.mark.xdist_group("cuda")
def test_verify_names_gpu_code_that_is_missing(mixed):
    demo, _ = mixed
    run = tfbuild("verify", *demo.wheels(), "--cuda-arch=sm_75,sm_90", cwd=demo.output, status=1)
    assert "no GPU code for sm_90" in run.stdout


def test_a_build_that_ignores_the_declared_architectures_is_rejected(project):
    demo = project(NVCC.format("-arch=sm_80") + STATIC, files=SOURCES)
    assert (
        "no GPU code for sm_86, sm_90"
        in demo.wheel("--cuda=12", "--cuda-arch=sm_80,sm_86,sm_90", status=1).stderr
    )


@pytest.mark.parametrize(
    ("cuda", "arch", "dependency", "folder"),
    [
        ("12", "x86_64", "nvidia-cuda-runtime-cu12~=12.9", "cuda_runtime"),
        ("13", "aarch64", "nvidia-cuda-runtime~=13.2", "cu13"),
    ],
)
def test_the_shared_runtime_comes_from_nvidias_wheel_and_the_driver_from_a_stub(
    project, tmp_path, cuda, arch, dependency, folder
):
    source = returning("launch() + (cuInit(0) < 0)", "#include <cuda.h>\nint launch(void);")
    script = NVCC.format("") + "-I$CUDA_HOME/include -lcudart -L$CUDA_HOME/lib64/stubs -lcuda"
    demo = project(script, files=SOURCES | {"demo.c": source})
    target = demo.wheel(f"--cuda={cuda}", f"--arch={arch}", "--cuda-arch=7.5", answers(42)).target
    elf = read_elf(next(write(tmp_path / "unpacked", demo.members()).glob("*.so")))
    assert target["build"]["bundled"] == [] and "libcuda.so.1" in elf.needed
    assert elf.rpath == (f"$ORIGIN/nvidia/{folder}/lib",)
    assert (
        f"Requires-Dist: {dependency}\n".encode() in demo.members()["demo-1.0.dist-info/METADATA"]
    )


def test_further_components_and_other_wheels_keep_their_own_layouts(project, tmp_path):
    project().tfbuild(
        "run", "--py=3.11", "-o", tmp_path, "sh", "-c", "gcc -shared -xc /dev/null -o /output/lib"
    )
    files = {"nvidia/nccl/lib/libnccl.so.2": (tmp_path / "lib").read_bytes()}
    make_wheel(
        tmp_path / "index/own-nccl", files, name="own-nccl", tag="py3-none-manylinux_2_28_x86_64"
    )
    source = returning(
        "launch() + nvjpegGetProperty(MAJOR_VERSION, &(int){0})",
        "#include <nvjpeg.h>\nint launch(void);",
    )
    script = (
        NVCC.format("")
        + STATIC
        + " -I$CUDA_HOME/include -lnvjpeg; patchelf --add-needed libnccl.so.2 $OUT/*.so"
    )
    settings = f'cuda-library = "nvjpeg"\nsupplied-by = "own-nccl"\nindex.own = "{(tmp_path / "index").as_uri()}"'
    (tmp_path / "index/own-nccl/index.html").write_text(
        '<a href="own_nccl-1.0-py3-none-manylinux_2_28_x86_64.whl">a</a>'
    )
    demo = project(
        script, settings, SOURCES | {"demo.c": source}, project='dependencies = ["own-nccl"]'
    )
    demo.wheel("--cuda=13", "--cuda-arch=7.5", answers(42))
    elf = read_elf(next(write(tmp_path / "unpacked", demo.members()).glob("*.so")))
    assert sorted(elf.rpath) == ["$ORIGIN/nvidia/cu13/lib", "$ORIGIN/nvidia/nccl/lib"]


def test_a_header_and_a_macro_that_only_the_host_pass_sees_are_inputs(project):
    kernel = """
        #ifndef __CUDA_ARCH__
        #include "host.h"
        extern "C" int launch() { return HEADER + MACRO; }
        #endif
        __global__ void nothing() {}
    """
    files = SOURCES | {"kernel.cu": kernel, "host.h": "#define HEADER 1"}
    demo = project(NVCC.format("-DMACRO=$MACRO") + STATIC, 'cuda = 12\ncuda-arch = "sm_80"', files)
    demo.wheel("--action_env=MACRO=10", answers(11))
    demo.write({"host.h": "#define HEADER 2"})
    demo.wheel("--action_env=MACRO=10", answers(12))
    demo.wheel("--action_env=MACRO=20", answers(22))
    demo.write({"notes.txt": ""})
    assert demo.wheel("--action_env=MACRO=20").target["build"]["objects_reused"] == 1


@pytest.mark.long
def test_meson_finds_the_toolkit_and_arm64_covers_its_own_gpus(project):
    files = SOURCES | {
        "pyproject.toml": CMAKE_PYPROJECT.replace("scikit-build-core", "meson-python").replace(
            "scikit_build_core.build", "mesonpy"
        ),
        "meson.build": """
            project('demo', 'c', 'cpp', 'cuda')
            import('python').find_installation(pure: false).extension_module(
              'demo', 'demo.c', 'kernel.cu', dependencies: dependency('cuda'), install: true)
        """,
    }
    build = project(files=files).wheel("--cuda=13", "--arch=aarch64", "--no-test").target["build"]
    assert {"sm_87", "sm_110", "compute_120"} <= set(build["gpu_architectures"])


def test_a_wheel_that_only_calls_the_driver_needs_no_gpu_code_unless_that_was_asked_for(project):
    top = "#include <cuda.h>\n#include <nvml.h>"
    script = "module demo.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64/stubs -lcuda -lnvidia-ml"
    demo = project(script, "cuda = 13", {"demo.c": returning("!nvmlInit() == !cuInit(0)", top)})
    assert "warning" not in demo.wheel(answers(1)).stderr
    tfbuild("verify", *demo.wheels(), cwd=demo.output)
    assert "no GPU code for sm_80" in demo.wheel("--cuda-arch=sm_80", status=1).stderr
    demo.write({"kernel.cu": KERNEL})
    assert (
        "no GPU code, though the project has kernel.cu" in demo.wheel("--no-test", status=1).stderr
    )


def test_the_toolkits_wheels_among_the_build_requirements_can_be_included_and_linked(project):
    source = returning("42 + nvjpegGetProperty(MAJOR_VERSION, &(int){0})", "#include <nvjpeg.h>")
    demo = project(
        "module demo.c -I$CUDA_HOME/include -lnvjpeg",
        files={"demo.c": source},
        requires=["nvidia-nvjpeg==13.*"],
        project='dependencies = ["nvidia-nvjpeg==13.*"]',
    )
    build = demo.wheel("--cuda=13", answers(42)).target["build"]
    assert (build["bundled"], build["findings"]) == ([], [])
