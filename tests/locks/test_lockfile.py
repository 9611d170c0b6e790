"""The format of requirement locks."""

import random

import pytest

from tfbuild.locks import lockfile
from tfbuild.locks.pin import Pin

pytestmark = pytest.mark.quick


def test_locks_read_back_as_written():
    chance = random.Random(6)

    def pin(name, depth=0):
        hashes = tuple(
            sorted({f"sha256:{chance.getrandbits(256):064x}" for _ in range(chance.randint(1, 3))})
        )
        via = tuple(
            sorted(
                chance.sample(
                    ["a", "from", "via", "test-requires", "the build backend"], chance.randint(0, 3)
                )
            )
        )
        version = chance.choice(["1", "2.0rc1+cu12", "@ https://example.org/a-1-py3-none-any.whl"])
        source = chance.choice(
            ["", "", "a b-1.tar.gz", "git+https://example.org/a@v1#subdirectory=b"]
        )
        needs = chance.sample("xyz", chance.randint(0, 2)) if source and depth < 3 else []
        built_with = tuple(pin(each, depth + 1) for each in needs)
        index, declares = (
            chance.choice(["", "extra", "--find-links"]),
            chance.choice(["", "0123abcd"]),
        )
        return Pin(name, version, hashes, index, "", via, source, built_with, declares)

    def asked():
        names = chance.sample(
            ["setup.py", "./", "**", "a b=c%.txt", "caf\udce9\n", "../a/**"], chance.randint(0, 4)
        )
        return lockfile.Asked("0123abcd", dict.fromkeys(names, "4567abcd"))

    for _ in range(200):
        by_arch = {
            arch: [pin(name) for name in chance.sample("abcd", 3)] for arch in ("aarch64", "x86_64")
        }
        lock = lockfile.Lock(
            "demo",
            {arch: {"glibc": "2.28"} for arch in by_arch},
            lockfile.merge(by_arch),
            {"x86_64": asked()},
        )
        assert lockfile.parse(lockfile.render(lock), "lock") == lock
        for arch, wanted in by_arch.items():
            assert {each.requirement for each in lock.pins_for(arch)} == {
                each.requirement for each in wanted
            }
