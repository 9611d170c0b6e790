"""Measuring and pruning the cache."""

import os
import time

import pytest

from support import tfbuild, write
from tfbuild.cache import Cache
from tfbuild.cache.prune import prune

pytestmark = pytest.mark.quick


@pytest.fixture
def aged(tmp_path):
    """A cache with the entries a to d, of 100 bytes each, last used one to four days ago."""
    with Cache(tmp_path / "cache") as cache:
        for days, name in enumerate("abcd", 1):
            entry = cache.get(
                "layers", name * 24, lambda folder: write(folder, {"file": bytes(100)})
            )
            os.utime(entry.with_name("listing.json"), (time.time() - days * 86400,) * 2)
    return cache.root


def left(root):
    return "".join(sorted(path.name[0] for path in (root / "layers").iterdir()))


def test_pruning_takes_the_least_recently_used(aged):
    with Cache(aged) as cache:
        prune(cache, 300)
    assert left(aged) == "abc"


def test_pruning_takes_what_is_too_old_though_there_is_room(aged):
    with Cache(aged) as cache:
        prune(cache, 1000, max_age=1.5 * 86400)
    assert left(aged) == "a"


def test_pruning_spares_what_a_running_build_uses(aged):
    with Cache(aged) as building, Cache(aged) as pruning:
        assert building.find("layers", "d" * 24)
        prune(pruning, 0)
    assert left(aged) == "d"


def test_pruning_by_command_shows_in_cache_info(aged):
    options = {"cwd": aged.parent, "env": {"TFBUILD_CACHE_DIR": aged}}
    assert tfbuild("cache", "info", "--json", **options).json["kinds"] == {"layers": 400}
    tfbuild("cache", "prune", "--max-size=0", **options)
    assert tfbuild("cache", "info", "--json", **options).json["size"] == 0


def test_a_cache_in_a_folder_of_other_things_leaves_them_alone(tmp_path):
    others = [tmp_path / name for name in ("runs/monday", "downloads/film", "tests/unit")]
    for folder in others:
        folder.mkdir(parents=True)
    with Cache(tmp_path) as cache:
        prune(cache, 0, max_age=0)
    assert all(folder.exists() for folder in others)


def test_a_users_files_under_the_caches_own_names_are_left_alone(tmp_path):
    names = ("objects/models/a", "failed/a", "repodata/a.json", "uv/archive-v0/b/a", "copies/a")
    names += (f"downloads/{'a' * 64}", f"wheels/{'a' * 24}/a.whl", "last-inputs/a")
    write(tmp_path, dict.fromkeys(names, "mine") | {f"failed/{'a' * 24}/log": "ours"})
    with Cache(tmp_path) as cache:
        assert [item.kind for item in prune(cache, 0, max_age=0)] == ["failed"]
    assert all((tmp_path / name).exists() for name in names)
