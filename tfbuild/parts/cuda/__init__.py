"""CUDA: nvcc from conda-forge, the libraries from NVIDIA's wheels, and a stub of the driver."""

from pathlib import Path

from tfbuild.parts.cuda import recipe
from tfbuild.parts.cuda.toolkit import Toolkit, toolkit_of
from tfbuild.plan import Target
from tfbuild.platforms import CPUS, TOOLS_GLIBC
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver, Flags
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.packages import PYPI
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.sets import PackageSet

_HOME = "/opt/cuda"
_DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")
_SCRIPT = Path(__file__).with_name("scripts") / "driver.sh"
# With one of these, the build has chosen its GPUs itself.
_ARCHITECTURE_FLAGS = (
    *("-arch*", "--gpu-architecture*", "-gencode*", "--generate-code*"),
    *("-ptx", "--ptx", "-cubin", "--cubin"),
)


def part(target: Target, catalog: Catalog, bootstrap: Fragment) -> Part:
    """Empty for a target without CUDA."""
    if not target.cuda:
        return Part()
    toolkit = toolkit_of(target)
    components = sorted(target.settings.cuda_library)
    layer = _layer(target, catalog, toolkit.version)
    stub = (bootstrap + Fragment(layers=(layer,))).build("driver-stub", paths.DRIVER, _SCRIPT)
    env = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), _HOME)
    env |= dict.fromkeys(("CUDACXX", "NVCC"), f"{_HOME}/bin/nvcc")  # CMake's name, and Meson's
    env["TFBUILD_CUDA_VERSION"] = toolkit.version
    libraries = f"cuda-toolkit[{','.join(components)}]=={toolkit.version}.*"
    capabilities = ",".join(toolkit.architectures)
    return Part(
        build=Fragment(
            (layer, stub), path=(f"{_HOME}/bin",), env=env, target_env=toolkit.variables
        ),
        image_label="-".join([f"cu{target.cuda_version}", *components]),
        drivers=(_nvcc(layer, toolkit, target.settings.compiler),),
        runtimes=(Runtime(layer, archives=("lib64",)),),
        gpu_architectures=toolkit.architectures,
        driver_stubs=dict.fromkeys(_DRIVER_LIBRARIES, stub),
        requirements={"cuda-library": (libraries,)} if components else {},
        lock_hint="name a shared CUDA library in cuda-library",
        bazel_image=(("--repo_env", f"CUDA_PATH={_HOME}"), ("--action_env", f"CUDA_HOME={_HOME}")),
        bazel_target=(
            ("--repo_env", f"HERMETIC_CUDA_VERSION={toolkit.version}.0"),
            ("--repo_env", f"HERMETIC_CUDA_COMPUTE_CAPABILITIES={capabilities}"),
        ),
    )


def _layer(target: Target, catalog: Catalog, version: str) -> Layer:
    arch = target.platform.arch
    components = target.settings.cuda_library
    is_native = not target.platform.is_cross(catalog.host)
    launcher = f"{paths.LAUNCHER}/launcher"
    return catalog.layer(
        f"cuda-{arch}",
        _HOME,
        _compiler_packages(version, catalog.host),
        _library_packages(version, components, arch),
        recipe=recipe.toolkit,
        options=(_HOME, arch, is_native, components, launcher, paths.DRIVER),
    )


def _compiler_packages(version: str, host: str) -> PackageSet:
    subdir = CPUS[host].conda_subdir
    specs = (
        f"cuda-version {version}.*",
        *("cuda-nvcc-tools", "cuda-nvvm-impl", "cuda-cuobjdump"),
        *(f"cuda-{name}-dev_{subdir}" for name in ("nvcc", "cudart", "driver")),
    )
    return PackageSet(f"cuda {version} compiler {host}", host, specs, TOOLS_GLIBC)


def _library_packages(version: str, components: tuple[str, ...], arch: str) -> PackageSet:
    """NVIDIA's own wheels: they exist for both architectures, and are what users will run."""
    extras = ",".join(sorted({"cudart", *components}))
    spec = f"cuda-toolkit[{extras},nvml]=={version}.*"  # NVML's wheel is only a header
    return PackageSet(f"cuda {version} {arch}: {extras}", arch, (spec,), TOOLS_GLIBC, PYPI)


def _nvcc(layer: Layer, toolkit: Toolkit, compiler: str) -> Driver:
    clang = Flags(("-ccbin", "clang++"), unless_given=("-ccbin*", "--compiler-bindir*"))
    # Otherwise nvcc's process id is in the object's symbols, and in the wheel if those are kept.
    fixed_names = Flags(
        ("--objdir-as-tempdir",),
        if_given=("-c", "-dc"),
        unless_given=(
            "/dev/*",
            "-o/dev/*",
            "-*keep*",
            "-*save-temps",
            "-*objdir-as-tempdir",
            "-objtemp",
        ),
    )
    return Driver(
        name="nvcc",
        called="nvcc",
        program=f"{_HOME}/real/nvcc",
        layers=(layer,),
        before=(clang,) if compiler == "clang" else (),
        after=(Flags(setting="cuda-arch", unless_given=_ARCHITECTURE_FLAGS), fixed_names),
        settings={"cuda-arch": toolkit.nvcc_flags},
        sources=(".cu",),
        compile_flags=("-c", "-dc"),
        memory=3000,
        hidden_variables=(
            *("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_CCBIN"),
            *("CUDAFE_FLAGS", "NVVM_FLAGS", "OPENCC_FLAGS", "PTXAS_FLAGS"),
        ),
        calls_host_compiler=True,
    )
