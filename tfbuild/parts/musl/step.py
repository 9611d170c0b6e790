"""Recording in the SBOM which musl a wheel was built with."""

from collections.abc import Set
from pathlib import Path
from urllib.parse import quote

from tfbuild.steps.extension import Inspection, StepExtension
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import provenance
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.component import Component


class MuslStep(StepExtension):
    def inspect(
        self, space: Workspace, bundler: Bundler, tree: Path, trace: Set[str]
    ) -> Inspection:
        if not space.target.platform.is_musl:
            return Inspection()
        gcc = space.toolchain.drivers[0].layers[0]
        package = next(each for each in gcc.packages if each.name == "musl-dev")
        name, version, arch = package.parts
        purl = f"pkg:deb/debian/{name}@{quote(version)}?arch={arch}"
        if any(edit.elf.is_program and not edit.elf.needed for edit in bundler.edits):
            texts = provenance.license_texts(space.folder_of(gcc).glob("*/sysroot/COPYRIGHT"))
            musl = Component("musl", version, purl, package.sha256, "MIT", texts)
            return Inspection(uses=((musl, "static", "libc.a"),))
        musl = Component("musl", version, purl, package.sha256, "MIT")
        return Inspection(uses=((musl, "build", "libc.so"),))


EXTENSION = MuslStep()
