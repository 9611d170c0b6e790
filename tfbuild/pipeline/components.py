"""What of other people's code is in a wheel, for its SBOM."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tfbuild.backend.building import BuildSpace
from tfbuild.backend.workspace import fetched
from tfbuild.digests import sha256_of
from tfbuild.toolchain import paths, provenance
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.sbom import Component, Use

_LICENSE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "COPYRIGHT")
_ARCHIVE_FOLDERS = (
    f"{paths.PREFIX}/lib",
    f"{paths.PREFIX}/lib64",
    f"{paths.LIBRARIES}/lib",
    f"{paths.CUDA}/lib64",
)


def components(space: BuildSpace, bundler: Bundler, trace: set[str]) -> Iterator[Use]:
    for member, original in bundler.bundled.items():
        yield _origin(space, original), "bundled", member
    for archive in _linked_archives(space, trace):
        yield _origin(space, archive), "static", archive.name
    yield from _compiler_runtime(space, bundler)
    for download in space.target.settings.download:
        source = fetched(space.session, download)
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
    toolchain = space.toolchain
    for layer in filter(None, (toolchain.libraries, toolchain.toolkit, toolchain.gcc)):
        if component := provenance.origin_of(file, space.session.store.folder_of(layer)):
            return component
    return Component(file.name, sha256=sha256_of(file))


def _linked_archives(space: BuildSpace, trace: set[str]) -> set[Path]:
    """Outside archives on any link line of the build, which includes its configure checks."""
    found = set()
    for word in trace:
        if word.startswith("-l"):
            names = (
                [word[3:]] if word.startswith("-l:") else [f"lib{word[2:]}.so", f"lib{word[2:]}.a"]
            )
            candidates = [f"{folder}/{name}" for folder in _ARCHIVE_FOLDERS for name in names]
        else:
            candidates = [word] if str(PurePosixPath(word).parent) in _ARCHIVE_FOLDERS else []
        file = next(filter(None, map(space.locate, candidates)), None)
        if file and file.suffix == ".a":
            found.add(file)
    return found


def _compiler_runtime(space: BuildSpace, bundler: Bundler) -> Iterator[Use]:
    """GCC links libgcc.a into everything, and the devtoolset the newer parts of libstdc++."""
    uses_cxx = any(
        "libstdc++.so.6" in edit.elf.needed and not edit.soname for edit in bundler.edits
    )
    gcc = space.session.store.folder_of(space.toolchain.gcc)
    exception = provenance.license_texts(gcc.glob("share/licenses/gcc/*"))
    for name in ("libgcc.a", *["libstdc++.a"] * uses_cxx):
        component = _origin(space, next(gcc.glob(f"lib/gcc/*/*/{name}")).resolve())
        yield (
            Component(**{**vars(component), "license_texts": component.license_texts or exception}),
            "static",
            name,
        )
