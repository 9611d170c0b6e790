"""The fixed paths inside every root."""

from tfbuild.platforms import Platform, Python

PROJECT = "/project"
REPOSITORY = "/repository"  # the whole of it, when the project is in a subfolder
PREFIX = "/usr/local"  # what before-all installs
DOWNLOADS = "/opt/downloads"
VENV = "/opt/env"
REQUIREMENTS = "/opt/requirements"
TARGET_REQUIREMENTS = "/opt/target-requirements"  # in a cross build, the ARM64 wheels
TOOLS = "/opt/tools"
CHOSEN_TOOLS = "/opt/programs"
LIBRARIES = "/opt/libraries"
DEVTOOLSET = "/opt/devtoolset"
CUDA = "/opt/cuda"
EMULATOR = "/opt/emulator"
FOREIGN = "/opt/foreign"
DRIVER = "/opt/driver"
BUILDERS = "/opt/builders"
STEP = "/run/tfbuild"  # files that pass between tfbuild and one step
JOBS = "/run/jobs"  # locks that all steps of a run share
OBJECTS = "/run/ccache"


def python(python: Python, arch: str) -> str:
    return f"/opt/python/{python.abi}-{arch}"


def gcc(arch: str) -> str:
    return f"/opt/gcc/{arch}"


def sysroot(platform: Platform) -> str:
    return f"{gcc(platform.arch)}/{platform.triple}/sysroot"


def system(platform: Platform) -> str:
    return f"/opt/system/{platform.tag}"
