"""A package is on disk once, however many environments have it."""

import os
import subprocess
import sys
import time

import pytest

from support import sha256, tfbuild
from tfbuild.cache import Cache
from tfbuild.cache.prune import prune
from tfbuild.client_settings.model import Index
from tfbuild.network import Network
from tfbuild.wheels.installing import install_wheels

SIZE = 3_000_000


@pytest.fixture
def install(index, tmp_path):
    """Installs a large package into an entry of a new cache."""
    wheels = {
        name: index.add(name, files={f"{name}.bin": os.urandom(SIZE)}) for name in ("old", "new")
    }

    def into(key, name):
        with Cache(tmp_path / "cache") as cache, cache.scratch() as scratch:
            (scratch / "pins.txt").write_text(f"{name}==1.0 --hash=sha256:{sha256(wheels[name])}")
            options = {"cache": cache, "network": Network(), "cwd": scratch, "what": "install"}
            options["indexes"] = [Index(f"{index.url}/simple")]
            arguments = ["-r", "pins.txt", "--python", sys.executable]
            return cache.get(
                "environments",
                key * 24,
                lambda to: install_wheels(arguments, ("--target", to), **options),
            )

    return into


def on_disk(folder):
    return int(subprocess.check_output(["du", "-sb", folder]).split()[0])


def test_environments_share_a_package_and_cache_info_counts_it_once(install, tmp_path):
    for key in "abc":
        install(key, "new")
    env = {"TFBUILD_CACHE_DIR": tmp_path / "cache"}
    reported = tfbuild("cache", "info", "--json", cwd=tmp_path, env=env).json["size"]
    assert SIZE < reported <= on_disk(tmp_path / "cache") < 1.2 * SIZE


def test_pruning_frees_a_package_with_its_last_user_and_keeps_the_others_shared(install, tmp_path):
    old = install("a", "old")
    os.utime(old.with_name("listing.json"), (time.time() - 1000,) * 2)
    kept = install("b", "new")
    with Cache(tmp_path / "cache") as cache:
        assert SIZE < sum(each.size for each in prune(cache, int(1.5 * SIZE))) < 1.2 * SIZE
    assert not old.exists() and on_disk(tmp_path / "cache") < 1.2 * SIZE
    assert (install("c", "new") / "new.bin").samefile(kept / "new.bin")
    assert (install("a", "old") / "old.bin").stat().st_size == SIZE


def test_damage_to_a_shared_file_reaches_no_environment(install):
    file = install("a", "new") / "new.bin"
    content = file.read_bytes()
    file.write_bytes(bytes(SIZE))
    assert [(install(key, "new") / "new.bin").read_bytes() == content for key in "ab"] == [True] * 2


def test_a_build_cannot_alter_a_package(locked, index):
    index.add_new("shared")
    script = """
        file=$(realpath /opt/env/lib/*/site-packages/shared.py)
        if echo >> $file || chmod 777 $file || ln $file /tmp/link; then exit 1; fi
        module demo.c
    """
    locked(script=script, requires=["shared"]).wheel("--no-test")
