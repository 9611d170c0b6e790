"""Turning inputs into pins: anew for `tfbuild lock`, and otherwise once and then from the cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from tfbuild.client_settings import python
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.lockfile import parse_pins, render_pins
from tfbuild.locks.pin import Pin
from tfbuild.locks.sources import Sources
from tfbuild.locks.upgrade import Upgrade
from tfbuild.network import offline_error
from tfbuild.network.downloads import local_path
from tfbuild.network.http import proxy_variables
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC, manylinux
from tfbuild.resolve.python import source_pins
from tfbuild.resolve.python.compile import Compilation, with_pip_tools, with_uv
from tfbuild.resolve.python.install import install
from tfbuild.resolve.python.resolution import resolve
from tfbuild.resolve.python.source_pins import BuiltRequirement
from tfbuild.settings.model import Settings
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.uv.failures import NoSolution
from tfbuild.wheels.wheel import read_metadata

_ANSWER = "lock.txt"
# Building a requirement takes a backend, which takes requirements of its own.
Builder = Callable[["PythonResolver", Target, Pin, Sources], BuiltRequirement]


@dataclass(frozen=True)
class PythonResolver:
    """With an `upgrade`, even an empty one, no lock or earlier answer is taken on trust."""

    machine: Machine
    builder: Builder
    upgrade: Upgrade | None = None
    building: tuple[str, ...] = ()  # the requirements whose builds are waiting for this one

    def resolve(
        self, target: Target, inputs: LockInputs, keep: Sequence[Pin] = ()
    ) -> tuple[Pin, ...]:
        """The pins in `keep` stay where they still fit."""
        if not inputs.requirements:
            return ()
        if self.upgrade is None:
            return self._remembered(target, inputs, keep)
        kept = [pin for pin in keep if not self.upgrade.frees(pin.name)]
        bounded = replace(inputs, constraints=inputs.constraints + self.upgrade.bounds)
        key = self._key(target, bounded, kept)
        return self.machine.once(key, lambda: self._resolve(target, bounded, kept))

    def build(self, target: Target, sources: Sources, pin: Pin) -> BuiltRequirement:
        """The wheel of a pin that has a source. It is built only if the cache lacks it."""
        if pin.name in self.building:
            chain = " -> ".join([*self.building, pin.name])
            hint = "build a wheel of one of them by hand, and pass its folder to --find-links"
            raise Error(f"these have no wheels, and need each other to build: {chain}", hint)
        return self.builder(
            replace(self, building=(*self.building, pin.name)), target, pin, sources
        )

    def edited_paths(self, target: Target, sources: Sources, pins: Sequence[Pin]) -> list[str]:
        """The names of the path requirements whose dependencies are no longer those pinned."""

        def declares(pin: Pin) -> str:
            return source_pins.declares(read_metadata(self.build(target, sources, pin).wheel))

        return [pin.name for pin in pins if pin.is_path and declares(pin) != pin.declares]

    def _remembered(
        self, target: Target, inputs: LockInputs, keep: Sequence[Pin]
    ) -> tuple[Pin, ...]:
        def make(folder: Path) -> None:
            if self.machine.network.offline and not self._is_all_local(inputs.sources):
                raise offline_error(f"{', '.join(inputs.requirements)} for {target.id}")
            (folder / _ANSWER).write_text(render_pins(self._resolve(target, inputs, keep)), "utf-8")

        def answer() -> tuple[Pin, ...]:
            folder = self.machine.cache.get("resolutions", key, make)
            return parse_pins((folder / _ANSWER).read_text("utf-8"), "the cache")

        key = self._key(target, inputs, keep)
        if self.edited_paths(target, inputs.sources, pins := answer()):
            self.machine.cache.forget("resolutions", key)
            return answer()
        return pins

    def _is_all_local(self, sources: Sources) -> bool:
        indexes = sources.all_indexes(self.machine.network)
        return all(map(local_path, (*sources.find_links, *(index.url for index in indexes))))

    def _key(self, target: Target, inputs: LockInputs, keep: Sequence[Pin]) -> str:
        settings = target.settings
        return digest(
            (
                inputs.parts,
                inputs.constraints + tuple(f"if possible {each}" for each in inputs.preferred),
                inputs.own_name,
                inputs.no_deps,
                inputs.sources.state(self.machine.network),
            ),
            (target.python, target.platform, settings.resolver, settings.exclude_newer),
            (keep, self.building),
        )

    def _resolve(self, target: Target, inputs: LockInputs, keep: Sequence[Pin]) -> tuple[Pin, ...]:
        compiler = with_uv if target.settings.resolver == "uv" else self._with_pip_tools
        build = partial(self.build, target, inputs.sources)
        if inputs.preferred:
            strict = replace(inputs, constraints=inputs.constraints + inputs.preferred)
            with suppress(NoSolution):
                return resolve(self.machine, target, strict, keep, compiler, build)
        return resolve(self.machine, target, inputs, keep, compiler, build)

    def _with_pip_tools(self, call: Compilation) -> tuple[Pin, ...]:
        """The release that tfbuild depends on, or the last that runs on the target's Python."""
        if self.machine.network.offline:
            hint = "drop --offline, or use --resolver uv"
            raise UsageError("pip-tools cannot resolve offline", hint)
        sources = call.inputs.sources
        for name, value in {
            "override-dependencies": sources.overrides,
            **sources.uv_options,
        }.items():
            if value:
                events.warn(f"not following uv's {name}, as the resolver is pip-tools")
        native = manylinux(self.machine.host, TOOLS_GLIBC)
        tool = replace(call.target, platform=native, settings=Settings())
        wanted = [f"{name}<={version(name)}" for name in ("pip-tools", "pip")]
        plain = Sources(default=sources.default or None)
        if any(url.startswith("socks") for url in proxy_variables(python.connection()).values()):
            wanted.append("pysocks")
        inputs = LockInputs({"tfbuild": tuple(wanted)}, sources=plain)
        pins = PythonResolver(self.machine, self.builder).resolve(tool, inputs)
        prefix = install(self.machine, tool, pins, native, plain)
        return with_pip_tools(call, prefix / tool.python.site_packages)
