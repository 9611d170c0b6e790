"""An image's stages as data, and the Dockerfile and builders that they render to."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tfbuild.digests import digest
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS, Python
from tfbuild.settings.model import Settings
from tfbuild.templating import MARK, render
from tfbuild.toolchain import sets
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.packages import PinTable
from tfbuild.toolchain.root import BUILDERS, Builder, Layer, Root
from tfbuild.toolchain.toolchain import Toolchain

ROLES = {"build": "runner", "test": "test"}
_TARGET_VARIABLES = ("CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "TFBUILD_EMULATED_CPU")


@dataclass(frozen=True)
class Stage:
    name: str
    root: Root
    builder: Builder | None = None

    @property
    def links_folder(self) -> str:
        return f"links/{digest(self.root.links)[:8]}"


@dataclass(frozen=True)
class Image:
    """One Dockerfile. Its `runner` and `test` stages become the two images."""

    name: str
    stages: tuple[Stage, ...]
    stage_names: Mapping[str, str]  # of the built layers, by key

    def stage(self, name: str) -> Stage:
        return next(each for each in self.stages if each.name == name)

    def stages_up_to(self, name: str) -> tuple[Stage, ...]:
        return self.stages[: self.stages.index(self.stage(name)) + 1]

    def tag(self, stage: str) -> str:
        return f"{stage}-{self.name}-{self.digest(stage)}"

    def digest(self, stage: str) -> str:
        return digest(self.stage(stage).root.key, _template())[:16]

    @cached_property
    def dockerfile(self) -> str:
        return render(_template(), image=self, quoted=json.dumps)


def _template() -> str:
    return Path(__file__).with_name("Dockerfile.jinja").read_text()


def image_name(target: Target) -> str:
    settings = target.settings
    parts = (
        target.platform.arch,
        target.cuda and f"cu{target.cuda}",
        *(sorted(settings.cuda_library) if target.cuda else ()),
        target.platform.glibc != Settings.glibc and f"glibc{target.platform.glibc}",
        settings.gcc != Settings.gcc and f"gcc{settings.gcc}",
    )
    return "-".join(part for part in parts if part)


def image_of(target: Target, planned: Sequence[Target], layers: Layers, locked: PinTable) -> Image:
    """With every locked Python, or without a lock, every planned one. A project's `library`
    and `tool` are mounted rather than built in, so that changing them needs no new image."""
    arch, name = target.platform.arch, image_name(target)
    pythons = [each for each in map(Python, PYTHONS) if sets.python(each, arch).name in locked]
    pythons = pythons or list(
        dict.fromkeys(each.python for each in (*planned, target) if image_name(each) == name)
    )
    plain = replace(target.settings, library=(), tool=(), test_library=(), test_tool=())
    toolchains = [
        Toolchain(replace(target, python=each, settings=plain), layers) for each in pythons
    ]
    stub = toolchains[0].driver_stub
    test = _union([each.test_root for each in toolchains], [stub] if stub else [])
    runner = _union(
        [each.build_root for each in toolchains], [layers.patchelf(plain.gcc, target.platform)]
    )
    stages: list[Stage] = []
    names: dict[str, str] = {}
    for final in (Stage("test", test), Stage("runner", runner)):
        for layer in (each for top in final.root.layers for each in top.with_inputs()):
            if layer.builder and layer.key not in names:
                names[layer.key] = layer.name + "-native" * (layer.name in names.values())
                stages.append(Stage(names[layer.key], layer.builder.root, layer.builder))
        stages.append(final)
    return Image(name, tuple(stages), names)


def _union(roots: Sequence[Root], more: Iterable[Layer]) -> Root:
    layers = {
        layer.path: layer for layer in (*(each for root in roots for each in root.layers), *more)
    }
    env = {name: value for name, value in roots[0].env.items() if name not in _TARGET_VARIABLES}
    return replace(roots[0], layers=tuple(layers.values()), env=env, target=None)


def builder_files() -> dict[str, str]:
    """The scripts that the sandbox runs, each marked as a copy."""
    files = {}
    for path in sorted(BUILDERS.iterdir()):
        comment = "//" if path.suffix in (".c", ".cpp", ".h") else "#"
        files[f"builders/{path.name}"] = re.sub(
            r"^(#!.*\n)?", rf"\g<0>{comment} {MARK}\n", path.read_text(), count=1
        )
    return files
