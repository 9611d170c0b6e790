"""Linking conda packages into a layer."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tfbuild.cache import disk
from tfbuild.errors import Error
from tfbuild.toolchain import provenance
from tfbuild.toolchain.packages import Package
from tfbuild.util.trees import remove, walk
from tfbuild.wheels.component import Component


def unpack(archives: dict[Package, Path], folder: Path, prefix: str, unpacked: Path) -> None:
    """Installs into `folder` as if it were at `prefix`. No package's own script runs.

    Most files are hard links to those in `unpacked`, so a recipe must change none in place.
    """
    _link(archives, folder, prefix, unpacked)
    provenance.record(folder, [_origin(package, folder, unpacked) for package in archives])
    remove(folder / "conda-meta")  # it names this machine's folders


def _link(archives: dict[Package, Path], folder: Path, prefix: str, unpacked: Path) -> None:
    import asyncio

    import rattler

    def record(package: Package, archive: Path) -> Any:
        name, version, build = package.parts
        facts = rattler.PackageRecord(
            name,
            version,
            rattler.BuildString(build),
            0,
            package.subdir,
            sha256=bytes.fromhex(package.sha256),
        )
        return rattler.RepoDataRecord(
            facts, package.file, archive.as_uri(), archive.parent.as_uri()
        )

    installing = rattler.install(
        [record(*pair) for pair in archives.items()],
        folder,
        cache_dir=unpacked,
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=prefix,
    )
    try:
        asyncio.run(installing)
    except Exception as error:  # rattler's exceptions share no base class
        hint = disk.hint_if_full(str(error))
        raise Error(f"cannot install packages for {prefix}: {error}", hint) from None


def _origin(package: Package, layer: Path, unpacked: Path) -> provenance.Origin:
    name, version, build = package.parts
    info = next(unpacked.glob(f"{name}-{version}-{build}/info"))
    files = [each["_path"] for each in json.loads((info / "paths.json").read_bytes())["paths"]]
    licenses = [layer / file for file in files if file.startswith("share/licenses/")]
    if (info / "licenses").is_dir():
        licenses += [info / "licenses" / file for file in walk(info / "licenses")]
    qualifiers = f"build={quote(build)}&channel={package.channel}&subdir={package.subdir}"
    component = Component(
        name,
        version,
        f"pkg:conda/{name}@{quote(version)}?{qualifiers}",
        package.sha256,
        str(json.loads((info / "index.json").read_bytes()).get("license") or ""),
        provenance.license_texts(licenses),
    )
    return provenance.Origin.from_files(component, files)
