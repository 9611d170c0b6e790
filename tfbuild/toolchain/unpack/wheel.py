"""Installing PyPI wheels into a layer."""

import sys
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.network import Network
from tfbuild.toolchain import provenance
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.provenance import WHEELS_FOLDER
from tfbuild.util.records import parse_record
from tfbuild.wheels.component import Component
from tfbuild.wheels.installing import install_wheels


def unpack(
    wheels: list[Package], folder: Path, platform_option: str, cache: Cache, network: Network
) -> None:
    """Installs them in the layer's WHEELS_FOLDER, laid out as in site-packages."""
    with cache.scratch() as scratch:
        lines = (f"{each.name}=={each.version} --hash=sha256:{each.sha256}\n" for each in wheels)
        (scratch / "wheels.txt").write_text("".join(lines))
        install_wheels(
            ["-r", "wheels.txt", "--python", sys.executable, platform_option],
            ("--target", folder / WHEELS_FOLDER),
            cache=cache,
            network=network,
            cwd=scratch,
            what="install " + ", ".join(each.file for each in wheels),
        )
    provenance.record(folder, [_origin(wheel, folder) for wheel in wheels])


def _origin(wheel: Package, layer: Path) -> provenance.Origin:
    info = layer / WHEELS_FOLDER / ("-".join(wheel.file.split("-")[:2]) + ".dist-info")
    purl = f"pkg:pypi/{wheel.name}@{wheel.version}"
    texts = provenance.license_texts(info.rglob("[Ll][Ii][Cc][Ee][Nn]*"))
    component = Component(wheel.name, wheel.version, purl, wheel.sha256, "", texts)
    rows = parse_record((info / "RECORD").read_bytes())
    files = (f"{WHEELS_FOLDER}/{name}" for name, _, _ in rows)
    return provenance.Origin.from_files(component, files)
