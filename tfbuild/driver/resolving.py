"""A run's resolver, which can build the requirements that have no wheel."""

from tfbuild.driver.run import Run
from tfbuild.locks.pin import Pin
from tfbuild.locks.sources import Sources
from tfbuild.plan import Target
from tfbuild.resolve.python.resolver import PythonResolver, Upgrade
from tfbuild.resolve.python.source_pins import BuiltRequirement


def resolver_for(run: Run, upgrade: Upgrade | None = None) -> PythonResolver:
    def build(
        resolver: PythonResolver, target: Target, pin: Pin, sources: Sources
    ) -> BuiltRequirement:
        # An unchanged run does not pay for importing the stages.
        from tfbuild.driver.requirement_builds import build_requirement

        return build_requirement(run, resolver, target, pin, sources)

    return PythonResolver(run.machine, build, upgrade)
