"""An sdist beside the wheels, made by the same backend in the same root."""

import gzip
import re
import shutil
import tarfile
from pathlib import Path
from typing import Any

import tomlkit

from tfbuild import archives
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, Sdist
from tfbuild.driver.outcome import Built
from tfbuild.errors import Error, UsageError, abbreviate
from tfbuild.files import read_start, replacing
from tfbuild.settings.model import Settings
from tfbuild.steps import naming
from tfbuild.steps.build_space import BuildSpace, in_build_space
from tfbuild.steps.sdist.prove import prove_sdist
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.util.text import read_text
from tfbuild.util.trees import walk
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, escape, headers, name_and_version


def make_sdist(job: Job, built: Built) -> Sdist:
    """Builds the sdist, packs it reproducibly, proves it, and puts it in the output folder."""
    run = job.run

    def unpacked_sdist(space: BuildSpace) -> Path | None:
        made = list(space.call("build_sdist").glob("*.tar.gz"))
        return archives.extract(made[0], run.machine.cache.folder()) if len(made) == 1 else None

    with job.stage("sdist"):
        tree = in_build_space(run, job.requirements, job.log, unpacked_sdist)
    if tree is None or not (tree / "PKG-INFO").is_file():
        raise Error("the backend made no sdist with a PKG-INFO")
    _warn_of_untracked(job, tree)
    fields = headers(read_start(tree / "PKG-INFO", MAX_METADATA_BYTES))
    name, version = name_and_version(fields)
    if job.target.settings.nightly:
        name, version = _make_nightly(tree, job.target.settings, name, version)
    stem = f"{escape(name)}-{version}"
    staged = run.output / FOLDER / f"{stem}.tar.gz"
    packed = run.machine.cache.folder() / staged.name
    _pack(tree, stem, packed, run.source_date_epoch)
    if "sdist" not in job.target.settings.waive:
        prove_sdist(job, packed, built)
    with replacing(staged) as temporary:
        shutil.copyfile(packed, temporary)
    return Sdist(staged.name, sha256_of(staged.replace(run.output / staged.name)))


def _warn_of_untracked(job: Job, tree: Path) -> None:
    snapshot = job.run.snapshot(job.target)
    home = snapshot.folder_of(job.run.project.package)
    untracked = sorted(name for name in walk(tree) if home + name in snapshot.untracked)
    if untracked and snapshot.repositories and "untracked" not in job.target.settings.waive:
        events.warn(
            f"the sdist holds {abbreviate(untracked)}, which git does not track [untracked]"
        )


def _make_nightly(tree: Path, settings: Settings, name: str, version: str) -> tuple[str, str]:
    """pip builds an sdist and refuses it unless the wheel has its name and version."""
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
    project["name"], project["version"] = name, version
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
