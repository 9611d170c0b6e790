"""The format of requirement locks."""

import random

import pytest

from tfbuild.locks import lockfile
from tfbuild.locks.pin import Pin

pytestmark = pytest.mark.quick


def test_locks_read_back_as_written():
    chance = random.Random(6)

    def pin(name):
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
        return Pin(name, version, hashes, chance.choice(["", "extra"]), via=via)

    for _ in range(200):
        by_arch = {
            arch: [pin(name) for name in chance.sample("abcd", 3)] for arch in ("aarch64", "x86_64")
        }
        lock = lockfile.Lock(
            "demo", {arch: {"glibc": "2.28"} for arch in by_arch}, lockfile.merge(by_arch)
        )
        assert lockfile.parse(lockfile.render(lock), "lock") == lock
        for arch, wanted in by_arch.items():
            assert {each.requirement for each in lock.pins_for(arch)} == {
                each.requirement for each in wanted
            }
