"""A .bazelrc for projects that build with Bazel in the runner image."""

from collections.abc import Iterator

from tfbuild.executors.docker.images import Image
from tfbuild.pipeline.request import Request
from tfbuild.plan import Target
from tfbuild.settings.bazelrc import line
from tfbuild.templating import MARK
from tfbuild.toolchain import paths
from tfbuild.toolchain.toolchain import Toolchain

Options = Iterator[tuple[str, str]]
_HEADER = f"""# {MARK}
#
# In .bazelrc: import %workspace%/containers/tfbuild.bazelrc
# Then, in the runner image: bazel build --config=TARGET_ID ...
"""


def bazelrc(request: Request) -> str:
    """A config for each image, for each Python, and for each target."""
    targets = request.targets()
    machine = request.machine(targets)
    toolchains = [machine.toolchain(target) for target in targets]
    configs = {}
    for toolchain in toolchains:
        image = machine.image(toolchain.image_name)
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
    yield "--repo_env", f"HERMETIC_PYTHON_VERSION={target.python.version}"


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
