"""An sdist beside the wheels, made by the same backend in the same root."""

import gzip
import re
import tarfile
from pathlib import Path
from typing import Any

from tfbuild import archives
from tfbuild.errors import Error, UsageError
from tfbuild.settings.model import Settings
from tfbuild.steps import naming
from tfbuild.steps.action import MakeSdist
from tfbuild.steps.build_space import build_space
from tfbuild.steps.call_backend import call_backend
from tfbuild.steps.context import StepContext
from tfbuild.steps.sdist.contents import add_file, add_license_files, remove_generated_files
from tfbuild.util.text import read_start, read_text
from tfbuild.util.trees import walk
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, escape, headers, name_and_version


def make_sdist(context: StepContext) -> None:
    settings = context.action.target.settings
    step = context.action.step
    assert isinstance(step, MakeSdist)
    with context.stage("sdist"), context.services.cache.scratch() as scratch:
        with build_space(context) as space:
            made = list(call_backend(space, "build_sdist").folder.glob("*.tar.gz"))
            tree = archives.extract(made[0], scratch) if len(made) == 1 else None
            if tree is None or not (tree / "PKG-INFO").is_file():
                raise Error("the backend made no sdist with a PKG-INFO")
            add_license_files(tree, space.project, settings.package)
            for name in step.added:
                add_file(tree, space.project, settings.package, name)
        name, version = name_and_version(headers(read_start(tree / "PKG-INFO", MAX_METADATA_BYTES)))
        remove_generated_files(tree)
        if settings.nightly:
            name, version = _make_nightly(tree, settings, name, version)
        stem = f"{escape(name)}-{version}"
        context.result.file = f"{stem}.tar.gz"
        _pack(tree, stem, context.output / context.result.file, context.action.source_date_epoch)


def _make_nightly(tree: Path, settings: Settings, name: str, version: str) -> tuple[str, str]:
    """pip builds an sdist and refuses it unless the wheel has its name and version."""
    import tomlkit  # slow to import, and few runs make a nightly sdist

    name, version = naming.nightly(settings, name, version)
    path = tree / "pyproject.toml"
    document = tomlkit.parse(read_text(path) if path.is_file() else "")
    if "project" not in document:
        raise UsageError(
            "a nightly sdist needs a [project] table to rename", "add one, or pass --no-sdist"
        )
    project = document["project"]
    assert isinstance(project, dict)
    _keep_default_package(document, tree, escape(str(project["name"])))
    project["name"] = name
    project["version"] = version
    if "version" in project.get("dynamic", ()):
        project["dynamic"].remove("version")
        document.get("tool", {}).get("scikit-build", {}).get("metadata", {}).pop("version", None)
    path.write_text(tomlkit.dumps(document), "utf-8")
    text = read_text(tree / "PKG-INFO")
    for field, value in (("Name", name), ("Version", version)):
        text = re.sub(rf"^{field}: .*", f"{field}: {value}", text, count=1, flags=re.MULTILINE)
    (tree / "PKG-INFO").write_text(text, "utf-8")
    return name, version


def _keep_default_package(document: dict[str, Any], tree: Path, package: str) -> None:
    """scikit-build-core finds the package by the project's name, and passes over a missing one."""
    if "scikit_build_core" not in document.get("build-system", {}).get("build-backend", ""):
        return
    for folder in (f"src/{package}", f"python/{package}", package):
        if any((tree / folder).glob("__init__.py*")):
            settings = document.setdefault("tool", {}).setdefault("scikit-build", {})
            settings.setdefault("wheel", {}).setdefault("packages", [folder])
            return


def _pack(tree: Path, stem: str, path: Path, epoch: int) -> None:
    def normalised(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.mode & 0o100 else 0o644
        return member.replace(mtime=epoch, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=epoch) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for name in sorted(walk(tree)):
            archive.add(tree / name, f"{stem}/{name}", filter=normalised)
