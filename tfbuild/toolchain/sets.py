"""Which packages make up each part of a toolchain."""

from tfbuild.platforms import CPUS, Platform, Python, version_tuple
from tfbuild.toolchain.packages import PYPI, SOURCE, Package, PackageSet

# The emulator needs this much, so build tools never run on less.
TOOLS_GLIBC = "2.28"
_OLDEST_GLIBC = "2.17"
PATCHELF_VERSION = "0.19.2"
PATCHELF_SOURCE = Package(
    PYPI,
    SOURCE,
    f"patchelf-{PATCHELF_VERSION}.0.tar.gz",
    "d4b4203a8c3f04cdddd891a59243da596b89309a2d510417290531071f56a076",
)
# The newest of a series that exists for both architectures.
_GCC_RELEASES = {"14": "14.3"}
_SHELL = ("bash", "coreutils", "findutils", "grep", "sed")
_TOOLS = (
    *_SHELL,
    *("bzip2", "diffutils", "gawk", "gzip", "patch", "tar", "which", "xz"),
    *("ccache", "cmake", "git", "make", "ninja", f"patchelf {PATCHELF_VERSION}.*", "pkg-config"),
)
# The C++ runtime nearest to each tag's. None that old is served for 2.17 or for ARM64.
_X86_RUNTIMES = {"2.17": "7.3", "2.28": "7.3", "2.34": "11"}


def tools_platform(arch: str, glibc: str) -> Platform:
    return Platform(arch, max(glibc, TOOLS_GLIBC, key=version_tuple))


def sandbox(host: str) -> PackageSet:
    return PackageSet(f"sandbox {host}", host, ("bubblewrap",), _OLDEST_GLIBC)


def shell(host: str) -> PackageSet:
    return PackageSet(f"shell {host}", host, _SHELL, _OLDEST_GLIBC)


def tools(host: str) -> PackageSet:
    return PackageSet(f"tools {host}", host, _TOOLS, TOOLS_GLIBC)


def emulator(host: str) -> PackageSet:
    return PackageSet(f"emulator {host}", host, ("qemu-execve-aarch64",), TOOLS_GLIBC)


def python(python: Python, arch: str) -> PackageSet:
    # From 3.13 on, the build string tells the two ABIs apart.
    build = f" *_{python.abi}" if version_tuple(python.version) >= (3, 13) else " *_cpython"
    spec = f"python {python.version}.*{build}"
    return PackageSet(f"python {python.name} {arch}", arch, (spec,), _OLDEST_GLIBC)


def gcc(version: str, platform: Platform, host: str) -> PackageSet:
    specs = (
        f"gxx_impl_{platform.subdir} {_GCC_RELEASES.get(version, version)}.*",
        f"sysroot_{platform.subdir} {platform.glibc}.*",
    )
    name = f"gcc {version} {platform.tag} on {host}"
    return PackageSet(name, host, specs, tools_platform(host, platform.glibc).glibc)


def system(platform: Platform) -> PackageSet:
    """What a machine with this tag is sure to have."""
    runtime = ("libstdcxx", "libgcc")
    if platform.arch == "x86_64":
        version = _X86_RUNTIMES[platform.glibc]
        runtime = (f"libstdcxx-ng {version}.*", f"libgcc-ng {version}.*")
    specs = (
        f"sysroot_{platform.subdir} {platform.glibc}.*",
        *runtime,
        "libzlib",
        "libexpat",
        "tzdata",
    )
    name = f"system {platform.tag}"
    return PackageSet(name, platform.arch, specs, platform.glibc, with_dependencies=False)


def cuda_compiler(version: str, host: str) -> PackageSet:
    subdir = CPUS[host].conda_subdir
    specs = (
        f"cuda-version {version}.*",
        *("cuda-nvcc-tools", "cuda-nvvm-impl", "cuda-cuobjdump"),
        *(f"cuda-{part}-dev_{subdir}" for part in ("nvcc", "cudart", "driver")),
    )
    return PackageSet(f"cuda {version} compiler {host}", host, specs, TOOLS_GLIBC)


def cuda_libraries(version: str, components: tuple[str, ...], arch: str) -> PackageSet:
    """NVIDIA's own wheels: they exist for both architectures, and are what users will run."""
    extras = ",".join(sorted({"cudart", *components}))
    spec = f"cuda-toolkit[{extras}]=={version}.*"
    return PackageSet(f"cuda {version} {arch}: {extras}", arch, (spec,), TOOLS_GLIBC, PYPI)


def chosen(role: str, specs: tuple[str, ...], platform: Platform) -> PackageSet:
    """Libraries or programs that the project's settings name."""
    name = f"{role} {platform.tag}: {', '.join(sorted(specs))}"
    return PackageSet(name, platform.arch, specs, platform.glibc)
