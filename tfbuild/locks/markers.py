"""Which requirements hold for a target."""

from collections.abc import Iterable, Iterator, Sequence

from packaging.requirements import Requirement

from tfbuild.errors import UsageError
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target


def marker_environment(target: Target) -> dict[str, str]:
    """The values of environment markers on the target."""
    full_version = target.python.version + ".99"
    return {
        "implementation_name": "cpython",
        "implementation_version": full_version,
        "os_name": "posix",
        "platform_machine": target.platform.arch,
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": full_version,
        "python_version": target.python.version,
        "sys_platform": "linux",
    }


def applying(requirements: Iterable[str], target: Target, extra: str = "") -> Iterator[Requirement]:
    """Those that hold for the target, without their markers."""
    environment = marker_environment(target) | {"extra": extra}
    for text in requirements:
        try:
            requirement = Requirement(text)
            applies = not requirement.marker or requirement.marker.evaluate(environment)
        except (ValueError, KeyError, RecursionError) as error:
            raise UsageError(
                f"the requirement {text[:200]!r} is not valid: {error}", "correct it"
            ) from None
        if applies:
            requirement.marker = None
            yield requirement


def are_met(requirements: Iterable[str], pins: Sequence[Pin], target: Target) -> bool:
    """Whether the pins are sure to meet all of these that apply to the target."""
    wanted = applying(requirements, target)
    return all(any(pin.meets(requirement) for pin in pins) for requirement in wanted)
