"""The fixed paths inside every root that more than one module knows."""

from tfbuild.platforms import Python

PROJECT = "/project"
REPOSITORY = "/repository"  # the whole of it, when the project is in a subfolder
PREFIX = "/usr/local"  # what before-all installs
DOWNLOADS = "/opt/downloads"
VENV = "/opt/env"
INTERPRETER = f"{VENV}/bin/python"
REQUIREMENTS = "/opt/requirements"
TARGET_REQUIREMENTS = "/opt/target-requirements"  # in a cross build, the ARM64 wheels
TOOLS = "/opt/tools"
EXTRAS = "/opt/extras"
STAND_INS = "/opt/stand-ins"  # for package managers
CHOSEN_TOOLS = "/opt/programs"
LIBRARIES = "/opt/libraries"
DEVTOOLSET = "/opt/devtoolset"
LAUNCHER = "/opt/launcher"
EMULATOR = "/opt/emulator"
FOREIGN = "/opt/foreign"
DRIVER = "/opt/driver"  # the GPU's driver, or its stub
BUILDERS = "/opt/builders"
OUTPUT = "/output"  # in `tfbuild run`
STEP = "/run/tfbuild"  # files that pass between tfbuild and one step
PROXY = "/run/proxy"  # for downloads
JOBS = "/run/jobs"  # locks that all steps of a run share
OFFERS = "/run/offers"  # on a cluster: the socket through which compiles go to other workers
OBJECTS = "/run/ccache"


def python(python: Python, arch: str) -> str:
    return f"/opt/python/{python.abi}-{arch}"


def manylinux_python(python: Python) -> str:
    """Where a manylinux image has this Python."""
    return f"/opt/python/{python.abi.removesuffix('t')}-{python.abi}"
