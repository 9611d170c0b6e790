"""Which images a run's targets have, and which Pythons each holds."""

from collections.abc import Container, Sequence
from dataclasses import replace

from tfbuild.executors.docker.images import Image, image_of
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS, Python
from tfbuild.toolchain.toolchain import Toolchains
from tfbuild.util.once import Once


class ImagePlan:
    """`locked` has the names of the package sets that the project's toolchain lock pins."""

    def __init__(
        self, toolchains: Toolchains, targets: Sequence[Target], locked: Container[str]
    ) -> None:
        self._toolchains = toolchains
        self._targets = targets
        self._locked = locked
        self._once = Once()

    def all(self) -> list[Image]:
        names = dict.fromkeys(self._toolchains.of(target).image_name for target in self._targets)
        return [self.named(name) for name in names]

    def named(self, name: str) -> Image:
        """With every locked Python, or without a lock, with those of the targets."""
        return self._once(name, lambda: self._derive(name))

    def _derive(self, name: str) -> Image:
        targets = self._targets_using(name)
        pythons = self._locked_pythons(targets[0].platform.arch)
        toolchains = [
            self._toolchains.of(replace(targets[0], python=python))
            for python in pythons or [target.python for target in targets]
        ]
        return image_of(
            [toolchain.runner_image_root for toolchain in toolchains],
            [toolchain.test_image_root for toolchain in toolchains],
        )

    def _targets_using(self, image: str) -> list[Target]:
        toolchains = map(self._toolchains.of, self._targets)
        if planned := [
            toolchain.target for toolchain in toolchains if toolchain.image_name == image
        ]:
            return planned
        # The run has come to need it: for a requirement's build, or for what a hook asked for.
        found = next(each.target for each in self._toolchains.made() if each.image_name == image)
        return [
            replace(found, python=target.python)
            for target in self._targets
            if found.platform.arch in (target.platform.arch, self._toolchains.layers.host)
        ]

    def _locked_pythons(self, arch: str) -> list[Python]:
        layers = self._toolchains.layers
        return [
            python
            for python in map(Python, PYTHONS)
            if all(wanted.name in self._locked for wanted in layers.python(python, arch).sets)
        ]
