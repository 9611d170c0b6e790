"""A wheel's CycloneDX bill of materials (PEP 770). It holds no time and no random serial."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.wheels.component import Component

FILE_NAME = "tfbuild.cdx.json"
_GPU_PROPERTY = "tfbuild:gpu-architectures"
_SUPPLIER_PROPERTY = "tfbuild:built-against"


# A component, and one way in which it is in the wheel: "bundled", "static" or "source"; or "build".
Use = tuple[Component, str, str]


def write(
    dist_info: Path,
    name: str,
    version: str,
    uses: Iterable[Use],
    gpus: Sequence[str],
    suppliers: Mapping[str, str],
) -> None:
    """Writes the SBOM into an unpacked wheel. `suppliers` has versions, by name."""
    grouped: dict[Component, set[tuple[str, str]]] = {}
    for component, how, file in uses:
        grouped.setdefault(component, set()).add((how, file))
    entries = sorted((_entry(*item) for item in grouped.items()), key=lambda each: each["bom-ref"])
    purl = f"pkg:pypi/{name}@{quote(version)}"
    subject: dict[str, Any] = {"type": "library", "bom-ref": purl, "purl": purl}
    subject |= {"name": name, "version": version}
    pins = [f"{supplier}=={release}" for supplier, release in sorted(suppliers.items())]
    lists = {_GPU_PROPERTY: gpus, _SUPPLIER_PROPERTY: pins}
    if any(lists.values()):
        subject["properties"] = [
            {"name": key, "value": " ".join(words)} for key, words in lists.items() if words
        ]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": subject,
            "tools": {"components": [{"type": "application", "name": "tfbuild"}]},
        },
        "components": entries,
        "dependencies": [{"ref": purl, "dependsOn": [entry["bom-ref"] for entry in entries]}],
    }
    (dist_info / "sboms").mkdir(exist_ok=True)
    (dist_info / "sboms" / FILE_NAME).write_text(json.dumps(document, indent=1) + "\n")


def _entry(component: Component, uses: set[tuple[str, str]]) -> dict[str, Any]:
    licenses: list[object] = [
        {
            "license": {
                "name": f"{component.license or component.name} ({file})",
                "text": {"content": text},
            }
        }
        for file, text in component.license_texts
    ]
    if component.license and not licenses:
        licenses = [{"license": {"name": component.license}}]
    entry = {
        "type": "library",
        "bom-ref": component.purl or f"{component.name}#{component.sha256}",
        "name": component.name,
        "version": component.version,
        "purl": component.purl,
        "hashes": [{"alg": "SHA-256", "content": component.sha256}] if component.sha256 else [],
        "licenses": licenses,
        "properties": [{"name": f"tfbuild:{how}", "value": file} for how, file in sorted(uses)],
    }
    return {key: value for key, value in entry.items() if value}


def declared_gpu_architectures(document: bytes | None) -> tuple[str, ...]:
    """Those that an SBOM of ours records; none for any other content."""
    return _words(document, _GPU_PROPERTY)


def built_against(document: bytes | None) -> dict[str, str]:
    """The versions, by name, of the wheels whose libraries an SBOM of ours says were linked."""
    versions = {}
    for word in _words(document, _SUPPLIER_PROPERTY):
        name, _, version = word.partition("==")
        with suppress(ValueError):  # anyone can have written it
            versions[str(canonicalize_name(name, validate=True))] = str(Version(version))
    return versions


def shipped_licenses(document: bytes | None) -> dict[str, str]:
    """By name and version, the licence of each component that an SBOM of ours says is shipped."""
    found = {}
    for entry in json.loads(document or "{}").get("components", ()):
        uses = {use["name"] for use in entry["properties"]}
        is_crate = entry.get("purl", "").startswith("pkg:cargo/")  # the project's own choice
        if not is_crate and uses & {"tfbuild:bundled", "tfbuild:static"}:
            names = (each["license"]["name"] for each in entry.get("licenses", ()))
            without_files = dict.fromkeys(re.sub(r" \([^()]*\)$", "", name) for name in names)
            label = f"{entry['name']} {entry.get('version', '')}".strip()
            found[label] = ", ".join(without_files) or "unknown"
    return found


def _words(document: bytes | None, name: str) -> tuple[str, ...]:
    try:
        properties = json.loads(document or "")["metadata"]["component"]["properties"]
        return next(tuple(p["value"].split()) for p in properties if p["name"] == name)
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        return ()
