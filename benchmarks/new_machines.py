"""Machines that have built nothing yet. Each is an empty cache, with the downloads copied in."""

import os
import shutil
import time
import uuid

import real
from servers import docker_engine, webdav
from support import sha256
from tfbuild.cache import default_root
from tfbuild.util.trees import remove
from timing import TWO, Times, add_comment, both_releases, call, ours

DOWNLOADED = ("downloads", "repodata", "resolutions", "tfbuild-uv", "uv")
SETTLE_SECONDS = 15  # a disk is slow for a while after a whole cache is deleted


def cache_with(kinds, source, folder):
    remove(folder)
    folder.mkdir()
    for kind in kinds:
        if (source / kind).exists():
            call("cp", "-a", source / kind, folder)
    os.sync()
    return folder


def filled_cache(folder, source, name, pythons, *flags, **variables):
    """One that has just what this build needs."""
    cache = cache_with(("repodata",), default_root(), folder / "filled")
    ours(source, name, pythons, *flags, TFBUILD_CACHE_DIR=cache, **variables)
    return cache


def first_build(folder, rounds):
    source = real.unpacked("markupsafe", folder / "markupsafe")
    times = Times()
    for release in both_releases():
        release.build(source, "markupsafe", ["3.11"], TFBUILD_CACHE_DIR=folder / release.name)
    for _ in range(rounds):
        for release in both_releases():
            cache = cache_with(DOWNLOADED, folder / release.name, folder / "cache")
            time.sleep(SETTLE_SECONDS)
            arguments = (source, "markupsafe", ["3.11"], "--offline")
            name = f"markupsafe, the first build: {release.name}"
            times.measure(name, release.build, *arguments, TFBUILD_CACHE_DIR=cache)
    times.show()


def first_docker_build(folder, rounds):
    source, times = real.unpacked("markupsafe", folder / "markupsafe"), Times()
    arguments = (source, "markupsafe", ["3.11"], "--executor=docker")
    with docker_engine() as host:
        filled = filled_cache(folder, *arguments, DOCKER_HOST=host)
    for _ in range(max(1, rounds // 3)):
        cache = cache_with(DOWNLOADED, filled, folder / "cache")
        with docker_engine() as host:
            variables = {"TFBUILD_CACHE_DIR": cache, "DOCKER_HOST": host}
            name = "markupsafe: the first build under Docker"
            times.measure(name, ours, *arguments, "--offline", **variables)
    times.show()


def second_runner(folder, rounds):
    source, times = real.unpacked("kiwisolver", folder / "kiwisolver"), Times()
    cache = filled_cache(folder, source, "kiwisolver", TWO)

    def runner(name, *flags):
        """It has the toolchain. Returns its wheels' hashes."""
        for kind in ("objects", "tests", "wheels"):
            remove(cache / kind)
        shutil.rmtree(source.with_name("wheels"))
        arguments = (source, "kiwisolver", TWO, *flags)
        times.measure(f"kiwisolver: {name}", ours, *arguments, TFBUILD_CACHE_DIR=cache)
        return sorted(map(sha256, source.with_name("wheels").glob("*.whl")))

    for _ in range(rounds):
        with webdav(folder / uuid.uuid4().hex) as url:
            flag = f"--remote-cache={url}"
            first = runner("the first runner, uploading", flag, "--remote-cache-upload")
            assert runner("a second runner", flag) == first
            add_comment(source / "setup.py")  # which is in no wheel
            assert runner("a second runner, after an edit", flag) == first
    times.show()
