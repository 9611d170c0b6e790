"""Giving a step what it found missing."""

from dataclasses import replace
from pathlib import Path

import msgspec

from tfbuild.errors import NotBuildable, UsageError, abbreviate
from tfbuild.locks import hooks_lock
from tfbuild.locks.inputs import hook_inputs
from tfbuild.locks.lockfile import parse_pins, render_pins
from tfbuild.plan import Target
from tfbuild.project.needs import Need, Needs
from tfbuild.resolve import before_all
from tfbuild.resolve.extension import resolve_extensions
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.result import (
    BuildRequirements,
    Emulation,
    GccRuntime,
    HookNeeds,
    Libraries,
    Missing,
    OlderHeaders,
    Suppliers,
)
from tfbuild.toolchain.toolchain import check_buildable, package_sets
from tfbuild.util.digests import digest
from tfbuild.util.serialize import to_json

_UNAVAILABLE = "unavailable.json"


class HooksNotBuildable(NotBuildable):
    """A hook asks for what cannot be had for its `target`, whose needs include that."""

    def __init__(self, refusal: NotBuildable, target: Target) -> None:
        super().__init__(f"{refusal.cause}, which a hook installs", refusal.hint)
        self.target = target


def settled(inputs: Inputs) -> Inputs:
    """With the toolchain that the requirements and the declared dependencies call for."""
    requirements = inputs.requirements
    for extension in resolve_extensions():
        requirements = extension.settle(requirements, inputs.declared)
    return replace(inputs, requirements=requirements)


def extend(inputs: Inputs, missing: Missing) -> Inputs:
    adjustments = inputs.adjustments
    match missing:
        case HookNeeds():
            return replace(inputs, requirements=_with_hook_needs(inputs.requirements, missing))
        case GccRuntime():
            target = replace(inputs.requirements.target, has_gcc_runtime=True)
            return replace(inputs, requirements=replace(inputs.requirements, target=target))
        case Suppliers(declared):
            return settled(replace(inputs, declared=declared))
        case BuildRequirements(requirements):
            adjustments = msgspec.structs.replace(adjustments, dynamic=requirements)
        case Emulation():
            adjustments = msgspec.structs.replace(adjustments, emulates=True)
        case OlderHeaders(python):
            adjustments = msgspec.structs.replace(adjustments, headers=python)
        case Libraries(sonames):
            libraries = tuple(sorted({*adjustments.libraries, *sonames}))
            adjustments = msgspec.structs.replace(adjustments, libraries=libraries)
    return replace(inputs, adjustments=adjustments)


def describe(missing: Missing, target: Target) -> str:
    """Why the step starts again."""
    match missing:
        case HookNeeds():
            return f"starting again with {abbreviate(new_needs(missing, target))}, for its hooks"
        case GccRuntime():
            return "starting again with libstdc++, libgomp and libatomic for musl"
        case Suppliers():
            return "building again with the wheels of supplied-by"
        case BuildRequirements(requirements):
            return f"starting again with {abbreviate(requirements)}, for the backend"
        case Emulation(module):
            return f"building again under emulation, as the build imports its own module {module}"
        case OlderHeaders(python):
            return (
                f"building again with the headers of Python {python}, the oldest that its abi3 "
                "tag allows"
            )
        case Libraries(sonames):
            return f"testing again with {', '.join(sonames)}"


def new_needs(asked: HookNeeds, target: Target) -> list[str]:
    return asked.need.beyond(target.needs.of(asked.root))


def _with_hook_needs(requirements: Requirements, asked: HookNeeds) -> Requirements:
    target = requirements.target
    locks = requirements.locks
    is_locked = locks and locks.toolchain and not locks.problem("build", target)
    if is_locked and requirements.resolver.upgrade is None:
        lacking = abbreviate(new_needs(asked, target))
        requirements.report_stale(f"a hook asks for {lacking}, which is not locked")
    needs = target.needs.adding(asked.root, asked.need)
    _require_buildable(replace(target, needs=needs), requirements.resolver.machine.host)
    unavailable = _unavailable(_with_needs(requirements, needs), asked.need)
    needs = replace(needs, unavailable=needs.unavailable + unavailable)
    if asked.root == "before_all":
        needs = replace(needs, before_all_pins=_before_all_pins(_with_needs(requirements, needs)))
    return _with_needs(requirements, needs)


def _require_buildable(target: Target, host: str) -> None:
    try:
        check_buildable(target, host)
    except NotBuildable as error:
        raise HooksNotBuildable(error, target) from None


def _with_needs(requirements: Requirements, needs: Needs) -> Requirements:
    return replace(requirements, target=replace(requirements.target, needs=needs))


def _unavailable(requirements: Requirements, asked: Need) -> tuple[str, ...]:
    """A hook often installs more than its build uses, so what cannot be had is only a warning."""
    machine = requirements.resolver.machine
    target = requirements.target
    names = [name for name in (*asked.library, *asked.tool) if name not in target.needs.unavailable]
    if not names or requirements.resolver.upgrade is not None:
        return _unsolvable(requirements, names)

    def find_out(folder: Path) -> None:
        (folder / _UNAVAILABLE).write_bytes(to_json(_unsolvable(requirements, names)))

    key = digest(_UNAVAILABLE, names, package_sets(target, machine.host))
    folder = machine.cache.get("resolutions", key, find_out)
    return msgspec.json.decode((folder / _UNAVAILABLE).read_bytes(), type=tuple[str, ...])


def _unsolvable(requirements: Requirements, names: list[str]) -> tuple[str, ...]:
    """As few of `names` as must be left out for the target's roots to be solved."""
    needs = requirements.target.needs

    def can_solve(left_out: list[str]) -> bool:
        trial = _with_needs(
            requirements, replace(needs, unavailable=(*needs.unavailable, *left_out))
        )
        toolchain = requirements.resolver.machine.toolchains.of(trial.target)
        try:
            for root in (*toolchain.build_roots, toolchain.test_root):
                root.pins()
        except UsageError:
            return False
        return True

    if can_solve([]):
        return ()
    left_out = list(names)
    for name in names:
        others = [other for other in left_out if other != name]
        if can_solve(others):
            left_out = others
    return tuple(left_out)


def _before_all_pins(requirements: Requirements) -> str:
    assert requirements.project is not None
    own = before_all.own_requirements(requirements)
    locks = requirements.locks
    entry = locks.hooks.get(requirements.target.id) if locks else None
    keep = parse_pins(entry.needs.before_all_pins if entry else "", hooks_lock.NAME)
    wanted = hook_inputs(requirements.project, own.target)
    return render_pins(own.resolver.resolve(own.target, wanted, keep))
