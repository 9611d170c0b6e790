"""Solving on a channel's shards, as rattler's own indexer writes them."""

import asyncio
import io
import json
import tarfile

import pytest
import rattler.index

from tfbuild.cache import Cache, default_root
from tfbuild.network import Network
from tfbuild.toolchain.sets import PackageSet
from tfbuild.toolchain.solve import solve

pytestmark = pytest.mark.quick

PACKAGES = [
    ("linux-64", "top", "1", ["middle >=1,<2"]),
    ("noarch", "middle", "1", ["bottom"]),
    ("noarch", "middle", "2", []),
    ("linux-64", "bottom", "1", ["__glibc >=2.17"]),
    ("linux-64", "unrelated", "1", []),
]


@pytest.fixture
def channel(index):
    top = index.folder / "conda/conda-forge"
    for subdir, name, version, depends in PACKAGES:
        facts = {"name": name, "version": version, "build": "0", "build_number": 0}
        text = json.dumps(facts | {"depends": depends, "subdir": subdir}).encode()
        (top / subdir).mkdir(parents=True, exist_ok=True)
        with tarfile.open(top / subdir / f"{name}-{version}-0.tar.bz2", "w:bz2") as archive:
            member = tarfile.TarInfo("info/index.json")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    asyncio.run(rattler.index.index_fs(top, write_shards=True))
    return top


def solved(index):
    """The pins, and the names of the files that were asked for."""
    index.paths.clear()
    with Cache(default_root()) as cache:
        wanted = PackageSet("library", "x86_64", ("top 1.*",), "2.28")
        pins = solve(wanted, cache, Network(channel_mirror=f"{index.url}/conda"))
    return pins, [path.rpartition("/")[2] for path in index.paths]


def test_only_the_shards_that_a_solve_needs_are_fetched_and_give_the_same_pins(index, channel):
    pins, asked = solved(index)
    assert [pin.file for pin in pins] == [
        f"{name}-1-0.tar.bz2" for name in ("bottom", "middle", "top")
    ]
    assert len(asked) == 2 + 3 and not any("json" in name for name in asked)
    assert solved(index) == (pins, ["repodata_shards.msgpack.zst"] * 2)
    (channel / "noarch/repodata_shards.msgpack.zst").unlink()
    from_whole_list, asked = solved(index)
    assert from_whole_list == pins and "repodata.json.zst" in asked


@pytest.mark.parametrize("files", ["*/shards/*", "*/repodata_shards.*"])
@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_text("<html>")]
)
def test_a_mirror_whose_shards_are_unsound_is_read_whole(index, channel, files, damage):
    for path in list(channel.glob(files)):
        damage(path)
    pins, asked = solved(index)
    assert len(pins) == 3 and "repodata.json.zst" in asked
