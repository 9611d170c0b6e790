"""Which package each library of a layer came from, and under what licence."""

import csv
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import quote

import msgspec

from tfbuild.toolchain.packages import Package
from tfbuild.trees import walk
from tfbuild.wheels.sbom import Component

_FILE = "provenance.json"


class Origin(msgspec.Struct):
    component: Component
    libraries: list[str]  # relative to the layer


def origins(layer: Path) -> list[Origin]:
    return _origins(layer) if (layer / _FILE).exists() else []


@cache
def _origins(layer: Path) -> list[Origin]:
    return msgspec.json.decode((layer / _FILE).read_bytes(), type=list[Origin])


def origin_of(file: Path, layer: Path) -> Component | None:
    if not file.is_relative_to(layer):
        return None
    name = str(file.relative_to(layer))
    return next((each.component for each in origins(layer) if name in each.libraries), None)


def license_texts(files: Iterable[Path]) -> tuple[tuple[str, str], ...]:
    found = (path for path in sorted(files) if path.is_file() and not path.is_symlink())
    return tuple((path.name, path.read_text("utf-8", "replace")) for path in found)


def record_conda(layer: Path, packages: list[Package], unpacked: Path) -> None:
    found = []
    for package in packages:
        name, version, build = package.parts
        info = next(path for path in unpacked.glob(f"{name}-{version}-{build}*/info"))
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
            license_texts(licenses),
        )
        found.append(Origin(component, _libraries(files)))
    (layer / _FILE).write_bytes(msgspec.json.encode(found))


def record_wheels(layer: Path, subfolder: str, packages: list[Package]) -> None:
    found = msgspec.json.decode((layer / _FILE).read_bytes(), type=list[Origin])
    for package in packages:
        info = layer / subfolder / ("-".join(package.file.split("-")[:2]) + ".dist-info")
        rows = csv.reader((info / "RECORD").read_text().splitlines())
        purl = f"pkg:pypi/{package.name}@{package.version}"
        texts = license_texts(info.rglob("[Ll][Ii][Cc][Ee][Nn]*"))
        component = Component(package.name, package.version, purl, package.sha256, "", texts)
        found.append(Origin(component, _libraries(f"{subfolder}/{row[0]}" for row in rows)))
    (layer / _FILE).write_bytes(msgspec.json.encode(found))


def _libraries(files: Iterable[str]) -> list[str]:
    names = ((file, os.path.basename(file)) for file in files)
    return [file for file, name in names if name.endswith((".a", ".so")) or ".so." in name]
