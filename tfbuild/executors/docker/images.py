"""An image's stages, derived from roots, and the Dockerfile and builders that they render to."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tfbuild.toolchain.layer import Builder
from tfbuild.toolchain.root import Root
from tfbuild.util.digests import digest
from tfbuild.util.templating import MARK, render

STAGE_OF_ROLE = {"build": "runner", "test": "test"}


@dataclass(frozen=True)
class ImageStage:
    """A stage of a Dockerfile. One with a builder is named after the layer that it fills."""

    name: str
    root: Root
    builder: Builder | None = None

    @property
    def links_folder(self) -> str:
        """The folder of the context that holds the root's symbolic links."""
        return f"links/{digest(self.root.links)[:8]}"


@dataclass(frozen=True)
class Image:
    """One Dockerfile. Its `runner` and `test` stages become the two images."""

    name: str
    stages: tuple[ImageStage, ...]

    def stage(self, name: str) -> ImageStage:
        return next(each for each in self.stages if each.name == name)

    def stages_up_to(self, name: str) -> tuple[ImageStage, ...]:
        return self.stages[: self.stages.index(self.stage(name)) + 1]

    def tag(self, stage: str) -> str:
        return f"{stage}-{self.name}-{self.digest(stage)}"

    def digest(self, stage: str) -> str:
        """Of all that goes into the stage."""
        return digest(self.stage(stage).root.key, _template())[:16]

    @cached_property
    def dockerfile(self) -> str:
        return render(_template(), image=self, quoted=json.dumps)


def _template() -> str:
    return Path(__file__).with_name("Dockerfile.jinja").read_text()


def image_of(build_roots: Sequence[Root], test_roots: Sequence[Root]) -> Image:
    """The image that serves all of these roots, which differ in their Python."""
    stages: dict[str, ImageStage] = {}
    for final in (
        ImageStage("test", _union(test_roots)),
        ImageStage("runner", _union(build_roots)),
    ):
        for layer in (each for top in final.root.layers for each in top.with_inputs()):
            if layer.builder:
                stages.setdefault(
                    layer.name, ImageStage(layer.name, layer.builder.root, layer.builder)
                )
        stages[final.name] = final
    return Image(build_roots[0].image, tuple(stages.values()))


def _union(roots: Sequence[Root]) -> Root:
    """Without what the project's settings choose, so that changing those needs no new image."""
    first = roots[0]
    layers = {layer.path: layer for root in roots for layer in root.layers if not layer.is_chosen}
    env = {name: value for name, value in first.env.items() if name not in first.target_variables}
    return replace(first, layers=tuple(layers.values()), env=env)


def builder_files(images: Iterable[Image]) -> dict[str, str]:
    """The scripts that the images' builders run, each marked as a copy."""
    builders = (stage.builder for image in images for stage in image.stages if stage.builder)
    files = {}
    for path in sorted({path for builder in builders for path in builder.files}):
        comment = "//" if path.suffix in (".c", ".cpp", ".h") else "#"
        files[f"builders/{path.name}"] = re.sub(
            r"^(#!.*\n)?", rf"\g<0>{comment} {MARK}\n", path.read_text(), count=1
        )
    return files
