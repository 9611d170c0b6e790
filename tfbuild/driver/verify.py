"""`tfbuild verify`, and `tfbuild.verify`: checking wheels, whoever built them."""

from collections.abc import Sequence
from pathlib import Path

from tfbuild.archives import BadArchive
from tfbuild.cache import Cache
from tfbuild.driver.request import check_waivers
from tfbuild.engines.machine import Machine
from tfbuild.settings.model import Settings
from tfbuild.settings.readers import Flag
from tfbuild.steps.build.verify import check_wheel
from tfbuild.toolchain.system_symbols import SystemSymbols
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.findings import Finding, error, waived


def verify_wheels(
    paths: Sequence[Path], settings: Settings, flags: Sequence[Flag], cache: Cache
) -> dict[Path, list[Finding]]:
    """Each wheel's findings, and those of comparing them."""
    check_waivers(settings)
    # The project's own cuda-arch says nothing of its CPU wheels, or of anyone else's.
    gpus = settings.cuda_arch if any(flag.spec.name == "cuda-arch" for flag in flags) else ()
    machine = Machine(settings, cache)
    system = SystemSymbols(machine.layers, machine.store)
    found = {}
    requirements = {}
    for path in paths:
        try:
            wheel, found[path] = check_wheel(system, cache, settings, path, gpus=gpus)
            requirements[path] = wheel.requirements
        except BadArchive as fault:
            found[path] = [error("archive", fault.message, fault.hint)]
    for path, finding in check_agreement(requirements):
        found[path] += waived([finding], settings.waive)
    return found
