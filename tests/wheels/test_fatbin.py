"""Reading CUDA's fat binaries."""

import io
import random
import struct

import pytest

from tfbuild.wheels import fatbin

pytestmark = pytest.mark.quick


def test_fat_binaries_are_read_whole_and_survive_damage():
    chance = random.Random(7)
    for _ in range(200):
        wanted = [
            (chance.choice([1, 2]), chance.randint(50, 121)) for _ in range(chance.randint(0, 4))
        ]
        entries = b"".join(
            struct.pack("<H2xIQ12xI32x16x", kind, 64, 16, number) for kind, number in wanted
        )
        data = bytearray(bytes(8) + struct.pack("<I2xHQ", 0xBA55ED50, 16, len(entries)) + entries)
        expected = [f"{'compute' if kind == 1 else 'sm'}_{number}" for kind, number in wanted]
        assert list(fatbin.scan(io.BytesIO(data), 0, len(data))) == expected
        data[chance.randrange(len(data))] = chance.randrange(256)
        assert len(list(fatbin.scan(io.BytesIO(data), 0, len(data)))) <= len(wanted)
