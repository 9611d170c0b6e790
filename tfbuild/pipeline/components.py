"""What of other people's code is in a wheel, for its SBOM."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tfbuild.backend.building import BuildSpace
from tfbuild.backend.workspace import fetch_download
from tfbuild.digests import sha256_of
from tfbuild.toolchain import paths, provenance
from tfbuild.toolchain.part import Runtime
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.component import Component
from tfbuild.wheels.sbom import Use

_LICENSE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "COPYRIGHT")


def components(space: BuildSpace, bundler: Bundler, trace: set[str]) -> Iterator[Use]:
    """Each library that is bundled or linked statically, and each download."""
    for member, original in bundler.bundled.items():
        yield _origin(space, original), "bundled", member
    for archive in _linked_archives(space, trace):
        yield _origin(space, archive), "static", archive.name
    for runtime in space.toolchain.runtimes:
        yield from _implicit_archives(space, bundler, runtime)
    for download in space.target.settings.download:
        source = fetch_download(space.machine, download)
        files = source.iterdir() if download.unpack else ()
        texts = provenance.license_texts(
            each for each in files if each.name.upper().startswith(_LICENSE_NAMES)
        )
        yield (
            Component(download.name, sha256=download.sha256, license_texts=texts),
            "source",
            download.name,
        )


def _origin(space: BuildSpace, file: Path) -> Component:
    for runtime in space.toolchain.runtimes:
        if component := provenance.origin_of(file, space.machine.store.folder_of(runtime.layer)):
            return component
    return Component(file.name, sha256=sha256_of(file))


def _linked_archives(space: BuildSpace, trace: set[str]) -> set[Path]:
    """Outside archives on any link line of the build, which includes its configure checks."""
    folders = [f"{paths.PREFIX}/lib", f"{paths.PREFIX}/lib64"]
    for runtime in space.toolchain.runtimes:
        folders += [f"{runtime.layer.path}/{folder}" for folder in runtime.archives]
    found = set()
    for word in trace:
        if word.startswith("-l"):
            names = (
                [word[3:]] if word.startswith("-l:") else [f"lib{word[2:]}.so", f"lib{word[2:]}.a"]
            )
            candidates = [f"{folder}/{name}" for folder in folders for name in names]
        else:
            candidates = [word] if str(PurePosixPath(word).parent) in folders else []
        file = next(filter(None, map(space.locate, candidates)), None)
        if file and file.suffix == ".a":
            found.add(file)
    return found


def _implicit_archives(space: BuildSpace, bundler: Bundler, runtime: Runtime) -> Iterator[Use]:
    """Those that a compiler links without being asked."""
    needed = {name for edit in bundler.edits if not edit.soname for name in edit.elf.needed}
    layer = space.machine.store.folder_of(runtime.layer)
    for pattern, shared_library in runtime.implicit_archives.items():
        if not shared_library or shared_library in needed:
            archive = next(layer.glob(pattern))
            component = _origin(space, archive.resolve())
            texts = component.license_texts or provenance.license_texts(
                layer.glob(runtime.licenses)
            )
            yield replace(component, license_texts=texts), "static", archive.name
