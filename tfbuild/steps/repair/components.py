"""What of other people's code is in a wheel, for its SBOM and its licence files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlencode

from tfbuild.errors import abbreviate
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.proxy.files import name_of
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths, provenance
from tfbuild.toolchain.part import Runtime
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.component import Component
from tfbuild.wheels.findings import Finding, warning
from tfbuild.wheels.licenses import is_license
from tfbuild.wheels.sbom import Use

# Such code comes with no text. SQLite calls it a blessing.
_PUBLIC_DOMAIN = re.compile(r"blessing$|(LicenseRef-)?Public.Domain", re.IGNORECASE)


def chosen_components(
    space: Workspace, bundler: Bundler, wheels: InstalledWheels, trace: set[str]
) -> Iterator[Use]:
    """Each library that is bundled or linked statically, and each download."""
    for member, library in bundler.bundled.items():
        wheel = wheels.owner_of(library.file)
        yield wheel.component if wheel else _origin(space, library.file), "bundled", member
    for archive in _linked_archives(space, trace):
        yield _origin(space, archive), "static", archive.name
    for download in space.target.settings.download:
        source = space.pristine(download)
        files = source.iterdir() if download.unpack else ()
        texts = provenance.license_texts(filter(is_license, files))
        yield (
            Component(download.name, sha256=download.sha256, license_texts=texts),
            "source",
            download.name,
        )
    for fetched in space.fetched():
        yield _recorded(fetched), "source", fetched.url


def _recorded(fetched: Fetched) -> Component:
    name = name_of(fetched.url)
    if fetched.sha256:
        place = {"checksum": f"sha256:{fetched.sha256}", "download_url": fetched.url}
    else:
        name = name.removesuffix(".git")
        place = {"vcs_url": f"git+{fetched.url}@{fetched.commit}".removesuffix("@")}
    purl = f"pkg:generic/{quote(name)}?{urlencode(place)}"
    return Component(name, fetched.commit, purl, fetched.sha256)


def implicit_components(space: Workspace, bundler: Bundler) -> Iterator[Use]:
    """The archives that a compiler links without being asked."""
    needed = {name for edit in bundler.edits if not edit.soname for name in edit.elf.needed}
    for runtime in space.toolchain.runtimes:
        for pattern, shared_library in runtime.implicit_archives.items():
            if not shared_library or shared_library in needed:
                name = PurePosixPath(pattern).name
                yield archive_component(space, runtime, pattern), "static", name


def archive_component(space: Workspace, runtime: Runtime, pattern: str) -> Component:
    """The package of one of a compiler's own archives."""
    layer = space.folder_of(runtime.layer)
    return _origin(space, next(layer.glob(pattern)).resolve())


def missing_licenses(space: Workspace, bundler: Bundler, uses: Sequence[Use]) -> Iterator[Finding]:
    """What the project or a download builds is under that one's licence."""
    has_download = any(how == "source" and each.license_texts for each, how, _ in uses)
    names = set()
    for component, how, member in uses:
        if how != "bundled" or component.license_texts or _PUBLIC_DOMAIN.match(component.license):
            continue
        is_own = bundler.bundled[member].file.is_relative_to(space.source)
        if component.purl or not (is_own or has_download):
            names.add(f"{component.name} ({component.license})".removesuffix(" ()"))
    if names:
        yield warning(
            "license",
            f"found no licence text for the bundled {abbreviate(sorted(names))}",
            "if that is not your own code, put its licence in the project's license-files; "
            'then set waive = "license"',
        )


def _origin(space: Workspace, file: Path) -> Component:
    for runtime in space.toolchain.runtimes:
        layer = space.folder_of(runtime.layer)
        component = provenance.origin_of(file, layer)
        if runtime.made_from and file.is_relative_to(layer):
            component = runtime.made_from()
        if component:
            texts = component.license_texts or _texts_of_siblings(component, layer)
            if not texts and runtime.licenses:
                texts = provenance.license_texts(layer.glob(runtime.licenses))
            return replace(component, license_texts=texts)
    return Component(file.name, sha256=sha256_of(file), license_texts=_texts_near(space, file))


def _texts_of_siblings(component: Component, layer: Path) -> tuple[tuple[str, str], ...]:
    """Where one source makes several packages, only one of them may hold its licence."""
    others = (origin.component for origin in provenance.origins(layer))
    wanted = (component.version, component.license)
    texts = (each.license_texts for each in others if (each.version, each.license) == wanted)
    return next(filter(None, texts), ())


def _texts_near(space: Workspace, file: Path) -> tuple[tuple[str, str], ...]:
    """Those of the nearest folder above that has any, such as a vendored library's."""
    mounts = [mount.host for mount in space.root.mounts.values()]
    for folder in file.parents:
        if folder in mounts or not any(map(folder.is_relative_to, mounts)):
            break
        if texts := provenance.license_texts(filter(is_license, folder.iterdir())):
            return texts
    return ()


def _linked_archives(space: Workspace, trace: set[str]) -> set[Path]:
    """Outside archives on any link line of the build, which includes its configure checks."""
    folders = [f"{paths.PREFIX}/lib", f"{paths.PREFIX}/lib64"]
    for runtime in space.toolchain.runtimes:
        folders += [f"{runtime.layer.path}/{folder}" for folder in runtime.archives]
    found = set()
    for word in trace:
        if word.startswith("-static-lib"):
            candidates = [f"{folder}/{word.removeprefix('-static-')}.a" for folder in folders]
        elif word.startswith("-l"):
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
