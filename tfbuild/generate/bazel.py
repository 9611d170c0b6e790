"""A .bazelrc for projects that build with Bazel in the runner image."""

from tfbuild.driver.request import Request
from tfbuild.executors.docker.images import Image
from tfbuild.parts.bazel.options import Options, hermetic_python_version
from tfbuild.plan import Target
from tfbuild.settings.bazelrc import line
from tfbuild.toolchain import paths
from tfbuild.toolchain.toolchain import Toolchain
from tfbuild.util.templating import MARK

PLATFORMS = "containers/tfbuild-platforms"
_HEADER = f"""# {MARK}
#
# In .bazelrc: import %workspace%/containers/tfbuild.bazelrc
# Then, in the runner image: bazel build --config=TARGET_ID ...
# For ARM64 on an x86_64 machine, start Bazel with --host_jvm_args=-Dos.arch=aarch64.
"""
_ARM64_PLATFORM = f"""# {MARK}

platform(
    name = "linux_aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
    visibility = ["//visibility:public"],
)
"""


def bazel_files(request: Request) -> dict[str, str]:
    """The bazelrc, and the platform that its ARM64 configs name."""
    files = {"containers/tfbuild.bazelrc": bazelrc(request)}
    if any(target.platform.arch == "aarch64" for target in request.targets()):
        files[f"{PLATFORMS}/BUILD.bazel"] = _ARM64_PLATFORM
    return files


def bazelrc(request: Request) -> str:
    """A config for each image, for each Python, and for each target."""
    targets = [target for target in request.targets() if not target.platform.is_musl]
    machine = request.machine(targets)
    toolchains = [machine.toolchains.of(target) for target in targets]
    configs = {}
    for toolchain in toolchains:
        image = machine.images.named(toolchain.image_name)
        configs[image.name] = list(_image(image, toolchain))
    configs |= {_python_config(target): list(_python(target)) for target in targets}
    configs |= {toolchain.target.id: list(_target(toolchain)) for toolchain in toolchains}
    blocks = (
        "".join(line(f"build:{name}", *option) + "\n" for option in options)
        for name, options in configs.items()
    )
    return "\n".join([_HEADER, *blocks])


def _image(image: Image, toolchain: Toolchain) -> Options:
    for part in toolchain.parts:
        yield from part.bazel_image
    if toolchain.target.platform.arch == "aarch64":
        # A Bazel that takes the machine for x86_64 then fails, where select() would choose wrongly.
        yield "--cpu", "aarch64"
        yield "--platforms", f"//{PLATFORMS}:linux_aarch64"
    yield "--action_env", f"PATH={image.stage('runner').root.env['PATH']}"
    # Bazel does not hash the compiler, so its caches are told which one this is.
    key = image.digest("runner")
    yield "--action_env", f"TFBUILD_TOOLCHAIN={key}"
    yield "--host_action_env", f"TFBUILD_TOOLCHAIN={key}"
    yield "--remote_default_exec_properties", f"cache-silo-key={key}"


def _python_config(target: Target) -> str:
    return f"{target.python.abi}-{target.platform.arch}"


def _python(target: Target) -> Options:
    program = f"PYTHON_BIN_PATH={paths.python(target.python, target.platform.arch)}/bin/python3"
    yield from ((flag, program) for flag in ("--repo_env", "--action_env"))
    yield "--repo_env", f"HERMETIC_PYTHON_VERSION={hermetic_python_version(target.python)}"
    if target.python.free_threaded:
        yield "--@rules_python//python/config_settings:py_freethreaded", "yes"


def _target(toolchain: Toolchain) -> Options:
    target = toolchain.target
    yield "--config", toolchain.image_name
    yield "--config", _python_config(target)
    for part in toolchain.parts:
        yield from part.bazel_target
    if target.cpu_level:
        yield "--copt", f"-march={target.cpu_level}"
    for name in ("copt", "linkopt", "action_env"):
        yield from ((f"--{name}", value) for value in getattr(target.settings, name))
