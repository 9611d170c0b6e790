"""Making the CUDA toolkit's minor version that of the runtime which the requirements pin."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.errors import UsageError, abbreviate
from tfbuild.locks import inputs
from tfbuild.locks.declared import Declared, declared_statically
from tfbuild.locks.folder import KINDS, LockFolder
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.pin import Pin
from tfbuild.parts.cuda.toolkit import toolkit_of
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.resolve.extension import ResolveExtension
from tfbuild.resolve.requirements import Requirements
from tfbuild.toolchain.toolchain import check_buildable, package_sets
from tfbuild.util import events
from tfbuild.uv.failures import NoSolution

_CHECK = "cuda-runtime"
_RUNTIME_WHEELS = {"12": "nvidia-cuda-runtime-cu12", "13": "nvidia-cuda-runtime"}
_RELATIVES = ("cuda-", "nvidia-")  # how the names of the toolkit's wheels begin


@dataclass(frozen=True)
class RuntimeWheel:
    """A toolkit's runtime as PyPI has it, which a project's requirements may pin."""

    name: str
    version: str  # the toolkit's major and minor


class CudaResolving(ResolveExtension):
    inherited_settings = ("cuda_arch", "cuda_library")
    build_variables = "(NVCC_APPEND_|NVCC_PREPEND_|CUDA)FLAGS|CUDAARCHS|TORCH_CUDA_ARCH_LIST"
    machine_variables = "CUDA_HOME"

    def as_locked(self, target: Target, locks: LockFolder) -> Target:
        return _with_locked_minor(target, locks) if target.cuda and _is_bare(target) else target

    def settle(self, requirements: Requirements, declared: Declared | None) -> Requirements:
        if not requirements.target.cuda or _is_decided(requirements):
            return requirements
        assert requirements.project is not None
        return _match_runtime(requirements, declared_statically(requirements.project) or declared)


EXTENSION = CudaResolving()


def _runtime_of(target: Target) -> RuntimeWheel:
    version = toolkit_of(target).version
    return RuntimeWheel(_RUNTIME_WHEELS[version.partition(".")[0]], version)


def _with_locked_minor(target: Target, locks: LockFolder) -> Target:
    """With the minor of the locked runtime, if `tfbuild lock` pinned a toolkit for it."""
    runtime = _runtime_of(target)
    for lock in filter(None, (locks.read(locks.path_of(kind, target)) for kind in KINDS)):
        pin = _pin_of(runtime, lock.pins_for(target.platform.arch))
        if pin and _minor(pin) != runtime.version:
            with suppress(UsageError):  # no toolkit can have been pinned for it
                candidate = replace(target, cuda_minor=_minor(pin))
                own = _set_names(candidate) - _set_names(target)
                # A toolkit stays in the lock after the requirements have let go of it.
                fits = not locks.problem("requirements", candidate) or locks.problem(
                    "requirements", target
                )
                if fits and own <= locks.toolchain.keys():
                    return candidate
    return target


def _match_runtime(current: Requirements, declared: Declared | None) -> Requirements:
    """Gives a bare major the minor that is pinned, and refuses an explicit one that differs."""
    target = replace(current.target, cuda_minor="")
    requirements = replace(current, target=target)
    pin = next(_conflicts(requirements, _runtime_of(target), declared), None)
    if pin and _is_bare(target):
        target = replace(target, cuda_minor=_minor(pin))
        if target != current.target:
            events.note(f"using CUDA {_minor(pin)}, as {_cause(pin)}", target.id)
        check_buildable(target, host_arch())
    elif pin and _CHECK not in target.settings.waive:
        raise UsageError(
            f"CUDA {target.cuda} conflicts with the requirements: {_cause(pin)} [{_CHECK}]",
            f"pass --cuda {_minor(pin)}, or --cuda {Version(pin.version).major} to follow them",
        )
    return replace(requirements, target=target)


def _is_decided(requirements: Requirements) -> bool:
    """By the manifest that is being rebuilt, or by current locks."""
    locks = requirements.locks
    target = requirements.target
    if locks is None:
        return True
    is_locking = requirements.resolver.upgrade is not None
    return _is_bare(target) and not is_locking and not locks.problems([target], host_arch())


def _conflicts(
    requirements: Requirements, runtime: RuntimeWheel, declared: Declared | None
) -> Iterator[Pin]:
    """The runtime as the build requirements and then the dependencies pin it, if it differs."""
    project = requirements.project
    target = requirements.target
    assert project is not None
    build = requirements.for_build()
    _warn_of_other_major(target, runtime, build)
    yield from _held(requirements, runtime, inputs.build_inputs(project, target), build)
    if declared is None:
        return
    names = {
        canonicalize_name(Requirement(dependency).name) for dependency in declared.dependencies
    }
    both = {pin.name: pin.version for pin in build if pin.name in names and not pin.url}
    declared = replace(declared, built_against=both)
    try:
        pins = requirements.for_dependencies(declared)
    except NoSolution:
        if not target.settings.no_test:
            raise
        events.warn("cannot resolve the dependencies, to see which CUDA they pin", target.id)
        return
    yield from _held(
        requirements, runtime, inputs.dependency_inputs(project, target, declared), pins
    )


def _held(
    requirements: Requirements, runtime: RuntimeWheel, wanted: LockInputs, pins: Sequence[Pin]
) -> Iterator[Pin]:
    """The runtime's pin, unless it could have the toolkit's minor with no other package moving."""
    pin = _pin_of(runtime, pins)
    if pin is None or _minor(pin) == runtime.version:
        return
    fixed = (pin for pin in pins if not pin.url and not pin.name.startswith(_RELATIVES))
    preferred = (f"{runtime.name}=={runtime.version}.*", *(each.requirement for each in fixed))
    trial = requirements.resolver.resolve(
        requirements.target, replace(wanted, preferred=preferred), pins
    )
    moved = _pin_of(runtime, trial)
    if moved and _minor(moved) != runtime.version:
        yield _blamed(pin, pins)


def _warn_of_other_major(target: Target, runtime: RuntimeWheel, pins: Sequence[Pin]) -> None:
    other_majors = set(_RUNTIME_WHEELS.values()) - {runtime.name}
    other = next((pin for pin in pins if pin.name in other_majors and not pin.url), None)
    if other and not _pin_of(runtime, pins) and _CHECK not in target.settings.waive:
        cause = _cause(_blamed(other, pins))
        events.warn(
            f"building with CUDA {target.cuda}, but {cause} [{_CHECK}]\n  hint: pass "
            f"--cuda {Version(other.version).major}, or require releases for CUDA {target.cuda}",
            target.id,
        )


def _is_bare(target: Target) -> bool:
    return "." not in target.cuda


def _pin_of(runtime: RuntimeWheel, pins: Sequence[Pin]) -> Pin | None:
    """The same name also has releases that are no runtime, such as 0.0.1."""
    major = runtime.version.partition(".")[0]
    own = (pin for pin in pins if pin.name == runtime.name)
    return next((pin for pin in own if pin.version.startswith(f"{major}.")), None)


def _minor(pin: Pin) -> str:
    version = Version(pin.version)
    return f"{version.major}.{version.minor}"


def _blamed(pin: Pin, pins: Sequence[Pin]) -> Pin:
    """With what asks for it in `via`, in place of the toolkit's own wheels that lie between."""
    relatives = {each.name: each for each in pins if each.name.startswith(_RELATIVES)}
    names = list(pin.via)
    pending = deque(names)
    while pending:
        if relative := relatives.get(pending.popleft()):
            new = [name for name in relative.via if name not in names]
            names += new
            pending += new
    return replace(pin, via=tuple(name for name in names if name not in relatives))


def _cause(pin: Pin) -> str:
    return f"{pin.requirement} is required" + (f" by {abbreviate(pin.via)}" if pin.via else "")


def _set_names(target: Target) -> set[str]:
    return {each.name for each in package_sets(target, host_arch())}
