"""Bazel's rc format, `.tfbuildrc` and `config`."""

import json
import random
import re
from pathlib import Path

import pytest

from support import write
from tfbuild.errors import UsageError
from tfbuild.settings import bazelrc

pytestmark = pytest.mark.quick
CASES = {
    case["name"]: case
    for case in json.loads(Path(__file__).with_name("bazelrc-cases.json").read_text())
}
TAKES_VALUE = ("--copt", "--action_env", "--repo_env", "-c")
# Where tfbuild departs from Bazel: the lines that it refuses.
REFUSED = {
    "tokens": ['build --copt="unterminated rest\n'],
    "order": ["bogus --copt=zz\n", "startup:x --batch\n"],
}


def expand(folder, arguments):
    command, *flags = arguments
    words = list(bazelrc.read(folder / ".bazelrc", folder, ("always", "common", "build", "test")))
    expansion = bazelrc.Expansion(
        words, list(dict.fromkeys(("always", "common", "build", command))), TAKES_VALUE.__contains__
    )
    given = (bazelrc.Option(*[*flag.split("=", 1), None][:2], "flag") for flag in flags)
    options = [(each.flag, each.value) for half in expansion.options(given) for each in half]
    return options, [word.text for word in expansion.targets]


@pytest.mark.parametrize("name", CASES)
def test_the_recorded_bazel_cases(tmp_path, monkeypatch, name):
    case = CASES[name]
    write(tmp_path, {file: text.encode() for file, text in case["files"].items()})
    monkeypatch.chdir(tmp_path / case["cwd"])
    if case["options"] is None:
        with pytest.raises(UsageError):
            expand(tmp_path, case["args"])
        return
    for line in REFUSED.get(name, ()):
        with pytest.raises(UsageError, match=r"\.bazelrc:\d+: (a quote|unknown command)"):
            expand(tmp_path, case["args"])
        write(
            tmp_path, {".bazelrc": (tmp_path / ".bazelrc").read_bytes().replace(line.encode(), b"")}
        )
    expected = (["--copt=BOM"] if name == "bom" else []) + [
        each for each in case["options"] if "unterminated" not in each
    ]
    options, targets = expand(tmp_path, case["args"])
    # Bazel's record shows only the last value of a single-valued flag.
    assert [each for each in options if each[0] != "-c"] == [
        tuple(re.split("[= ]", each, maxsplit=1)) for each in expected
    ]
    assert targets == (case["targets"] or [])


def test_written_lines_read_back_whatever_they_hold(tmp_path):
    chance = random.Random(8)
    values = ["".join(chance.choices("a #'\"\\\t$=é%", k=chance.randint(0, 6))) for _ in range(500)]
    (tmp_path / ".bazelrc").write_text(
        "\n".join(bazelrc.line("build", "--copt", each) for each in values)
    )
    assert expand(tmp_path, ["build"]) == ([("--copt", each) for each in values], [])


def test_each_source_has_its_rank_and_config_shows_it(project):
    files = {
        ".tfbuildrc": "wheel --copt=-D3\nbuild --copt -D2 --locked -j 3\ncommon --copt=-D1 --py=3.9\nbuild:old --glibc=2.17 --copt=-D6",
        ".tfbuildrc.user": "build --nolocked --py=3.12",
    }
    demo = project(settings='copt = "-D0"\njobs = 1', files=files)
    flags = ("--copt=-D5", "--config", "old", "--copt=-D7")
    shown = demo.tfbuild(
        "config", "--json", *flags, env={"TFBUILD_COPT": "-D4", "TFBUILD_GLIBC": "2.34"}
    ).json
    assert shown["copt"] == [f"-D{number}" for number in range(8)]
    assert (shown["glibc"], shown["locked"], shown["jobs"], shown["py"]) == (
        "2.17",
        False,
        3,
        ["3.12"],
    )
    assert re.search(r"\njobs +\.tfbuildrc:2 +3\n", demo.tfbuild("config").stdout)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("build --cpot=1", "unknown flag --cpot\n  hint: did you mean --copt?"),
        ("build --config=nope", "no config nope"),
        ("build --config=a\nbuild:a --config=a", "cycle: a > a"),
        ("import missing.rc", "cannot import missing.rc"),
        ("biuld --locked", "unknown command biuld"),
        ("build --py=2.7", "unknown Python"),
        ("build stray", "stray is not a flag"),
    ],
)
def test_a_mistake_is_placed(project, line, message):
    shown = (
        project(files={".tfbuildrc": f"# note \\\nmore\n{line}"}).tfbuild("wheel", status=2).stderr
    )
    assert message in shown and re.search(r"\.tfbuildrc:[34]: ", shown)
