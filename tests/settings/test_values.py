"""Reading settings from their sources."""

import random
import subprocess

import pytest

from support import tfbuild, write
from tfbuild.settings import kinds
from tfbuild.settings.config import matches
from tfbuild.settings.values import duration

pytestmark = pytest.mark.quick


def test_flags_beat_variables_which_beat_overrides_which_beat_the_table(project):
    demo = project(
        settings="""
        py = ["3.11", "3.12"]
        glibc = "2.17"
        copt = ["-DA"]
        [[tool.tfbuild.overrides]]
        select = "cp312-*"
        glibc = "2.34"
    """
    )

    def planned(*flags, **env):
        return demo.tfbuild("wheel", "--dry-run", "--json", *flags, env=env).json["targets"]

    assert [each["glibc"] for each in planned()] == ["2.17", "2.34"]
    assert [each["glibc"] for each in planned(TFBUILD_GLIBC="2.28")] == ["2.28", "2.28"]
    (only,) = planned(
        "--glibc=2.17", "--py=3.12", "--copt", "-DC", TFBUILD_GLIBC="2.28", TFBUILD_COPT="-DB"
    )
    assert (only["glibc"], only["settings"]["copt"]) == ("2.17", ["-DA", "-DB", "-DC"])
    assert not demo.output.exists()


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbf[tool.tfbuild]\r\npy = ["3.10", "3.11"]\r\narch = ["aarch64"]\r\n',
        b'[tool.tfbuild]\npy = [3.10, 3.11]\narch = "ARM64"',
        b'[tool.tfbuild]\npy = " cp311 , 3.10 "\narch = [" arm64"]',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    write(tmp_path, {"pyproject.toml": saved})
    assert (
        tfbuild("wheel", "--dry-run", cwd=tmp_path).stdout
        == "cp310-manylinux_aarch64\ncp311-manylinux_aarch64\n"
    )


def test_requirements_in_one_string_split_where_a_name_begins():
    chance = random.Random(3)
    pool = [
        "a",
        "b-c>=1",
        "d >= 2, <3",
        "e[x,y]",
        "f[x, y]==1.*",
        "g 0.2.5",
        "h @ https://example.org/h.whl",
    ]
    for _ in range(200):
        chosen = chance.choices(pool, k=chance.randint(1, 4))
        assert kinds.specs(chance.choice([" ", ", ", "\n"]).join(chosen)) == chosen


def test_braces_in_patterns_expand_as_in_bash():
    chance = random.Random(4)
    pieces = ["cp3", "{9,10}", "{11..13}", "{,t}", "{a,b{c,d}}", "-x"]
    patterns = ["".join(chance.choices(pieces, k=3)) + "." for _ in range(50)]
    lines = subprocess.check_output(
        ["bash", "-c", "\n".join(f"echo {each}" for each in patterns)], text=True
    )
    expansions = [set(line.split()) for line in lines.splitlines()]
    for pattern, expected in zip(patterns, expansions, strict=True):
        assert {word for word in set().union(*expansions) if matches([pattern], word)} == expected


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (90, 90),
        ("1.5", 1.5),
        ("10m", 600),
        ("1h30m", 5400),
        ("2 hours", 7200),
        ("5 min", 300),
        ("none", 0),
    ],
)
def test_durations(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize("text", ["-1", "soon", "5ms", "1e9", "9" * 400, "400d", True])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match=r"duration|limit"):
        duration(text)
