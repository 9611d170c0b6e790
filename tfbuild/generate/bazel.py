"""A .bazelrc for projects that build with Bazel in the runner image."""

from collections.abc import Iterator

from tfbuild.executors.docker.images import Image, image_name
from tfbuild.pipeline.request import Request
from tfbuild.plan import Target
from tfbuild.settings.bazelrc import line
from tfbuild.templating import MARK
from tfbuild.toolchain import paths
from tfbuild.toolchain.cuda import cuda_of

Options = Iterator[tuple[str, str]]
_HEADER = f"""# {MARK}
#
# In .bazelrc: import %workspace%/containers/tfbuild.bazelrc
# Then, in the runner image: bazel build --config=TARGET_ID ...
"""


def bazelrc(request: Request) -> str:
    configs = {image.name: list(_toolchain(image)) for image in request.images()}
    targets = request.targets()
    configs |= {_python_config(target): list(_python(target)) for target in targets}
    configs |= {target.id: list(_target(target)) for target in targets}
    blocks = (
        "".join(line(f"build:{name}", *option) + "\n" for option in options)
        for name, options in configs.items()
    )
    return "\n".join([_HEADER, *blocks])


def _toolchain(image: Image) -> Options:
    env = image.stage("runner").root.env
    yield "--repo_env", f"CC={paths.DEVTOOLSET}/bin/gcc"
    yield "--repo_env", f"CXX={paths.DEVTOOLSET}/bin/g++"
    yield "--action_env", f"PATH={env['PATH']}"
    if "CUDA_HOME" in env:
        yield "--repo_env", f"CUDA_PATH={paths.CUDA}"
        yield "--action_env", f"CUDA_HOME={paths.CUDA}"
    # Bazel does not hash the compiler, so its caches are told which one this is.
    key = image.digest("runner")
    yield from (
        (flag, f"TFBUILD_TOOLCHAIN={key}") for flag in ("--action_env", "--host_action_env")
    )
    yield "--remote_default_exec_properties", f"cache-silo-key={key}"


def _python_config(target: Target) -> str:
    return f"{target.python.abi}-{target.platform.arch}"


def _python(target: Target) -> Options:
    program = f"PYTHON_BIN_PATH={paths.python(target.python, target.platform.arch)}/bin/python3"
    yield from ((flag, program) for flag in ("--repo_env", "--action_env"))
    yield "--repo_env", f"HERMETIC_PYTHON_VERSION={target.python.version}"


def _target(target: Target) -> Options:
    settings, cuda = target.settings, cuda_of(target)
    yield from (("--config", name) for name in (image_name(target), _python_config(target)))
    if cuda:
        yield "--repo_env", f"HERMETIC_CUDA_COMPUTE_CAPABILITIES={','.join(cuda.architectures)}"
    if target.cpu_level:
        yield "--copt", f"-march={target.cpu_level}"
    for name in ("copt", "linkopt", "action_env"):
        yield from ((f"--{name}", value) for value in getattr(settings, name))
