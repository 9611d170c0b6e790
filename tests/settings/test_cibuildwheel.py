"""Projects that were set up for cibuildwheel."""

import json
import random
import subprocess

import pytest

from support import cibuildwheel_ids, tfbuild, write
from tfbuild.backend.variables import expanding
from tfbuild.settings import cibuildwheel_shell

PATTERNS = [
    "*",
    "cp3{9,10}-*",
    "cp31?-*",
    "cp3{11..13}-*",
    "*t-*",
    "*aarch64",
    "*-manylinux_*",
    "*musl*",
    "pp*",
    "cp314-*_x86_64",
    "*i686",
]


@pytest.mark.parametrize("seed", range(20))
def test_random_selectors_choose_what_cibuildwheel_chooses(tmp_path, seed):
    chance = random.Random(seed)

    def patterns(most):
        chosen = chance.sample(PATTERNS, chance.randint(0, most))
        return chance.choice([chosen, " ".join(chosen)])

    archs = chance.choice(["auto", "all", "x86_64 aarch64", ["aarch64", "i686"], "native,aarch64"])
    text = f"""
        [project]
        name = "demo"
        version = "1"
        requires-python = "{chance.choice([">=3.8", ">=3.10.4", ">=3.9,<3.14"])}"
        [tool.cibuildwheel]
        build = {json.dumps(patterns(3))}
        skip = {json.dumps(patterns(2))}
        [tool.cibuildwheel.linux]
        archs = {json.dumps(archs)}
    """
    write(tmp_path, {"pyproject.toml": text})
    env = chance.choice(
        [{}, {}, {"CIBW_SKIP": ""}, {"CIBW_BUILD": "cp312-*"}, {"CIBW_ARCHS_LINUX": "aarch64"}]
    )
    expected = cibuildwheel_ids(tmp_path, env)
    run = tfbuild(
        "wheel", "--dry-run", "--json", cwd=tmp_path, env=env, status=0 if expected else 2
    )
    assert not expected or sorted(run.ids) == expected


TABLE = """
[tool.cibuildwheel]
skip = "cp39-*"
enable = ["cpython-freethreading", "pypy"]
free-threaded-support = true
before-all = "yum install -y libyaml-devel && echo all > made"
before-build = ["python -m pip install -U 'cython>=3' -r {project}/build.txt", "echo build >> made"]
before-test = "pip install pytest-timeout"
test-requires = "pytest"
test-command = "true"
test-skip = "cp310-*"
environment = '''B='$raw' A="$HOME/a b"'''
manylinux-x86_64-image = "manylinux2014"
manylinux-aarch64-image = "registry.example.org/mine"
[tool.cibuildwheel.linux]
archs = "x86_64 aarch64 s390x"
repair-wheel-command = "auditwheel repair --exclude libfoo.so.1 --exclude='libbar*' -w {dest_dir} {wheel}"
config-settings = { a = "1", b = ["2", "3"] }
[tool.cibuildwheel.macos]
test-command = "false"
[[tool.cibuildwheel.overrides]]
select = "cp312-*"
inherit.test-command = "prepend"
inherit.config-settings = "append"
test-command = "echo first"
config-settings = { b = "4" }
"""


@pytest.fixture
def demo(project):
    return project(
        'cp made $OUT; echo "$A $B $CIBUILDWHEEL" > $OUT/seen; module demo.c',
        files={"cibuildwheel.toml": TABLE, "build.txt": "six"},
    )


def planned(demo, *flags, **env):
    run = demo.tfbuild("wheel", "--dry-run", "--json", *flags, env=env)
    return {target["id"]: target["settings"] for target in run.json["targets"]}, run.stderr


@pytest.mark.quick
def test_settings_carry_over(demo):
    plain = planned(demo)[0]["cp311-manylinux_x86_64"]
    assert (plain["glibc"], plain["exclude"]) == ("2.17", ["libfoo.so.1", "libbar*"])
    assert plain["before-all"] == "yum install -y libyaml-devel && echo all > made"
    assert (plain["before-test"], plain["test-requires"]) == (
        "pip install pytest-timeout",
        ["pytest"],
    )


@pytest.mark.quick
def test_an_override_inherits_as_it_says(demo):
    overridden = planned(demo)[0]["cp312-manylinux_aarch64"]
    assert (overridden["glibc"], overridden["test-command"]) == ("2.28", "echo first && true")
    assert overridden["config-settings"] == {"a": "1", "b": "4"}


@pytest.mark.quick
def test_test_skip_drops_the_test_command(demo):
    assert planned(demo)[0]["cp310-manylinux_x86_64"]["test-command"] == ""


@pytest.mark.quick
def test_what_does_not_carry_over_is_said_once(demo):
    _, said = planned(demo)
    for part in (
        "PyPy, cp315t, s390x",
        'libc = ["glibc", "musl"] builds it too',
        "image registry.example.org/mine",
        "free-threaded-support",
        "is retired",
    ):
        assert said.count(part) == 1


@pytest.mark.quick
def test_our_own_settings_win(demo):
    targets, _ = planned(demo, "--py=3.9", "--glibc=2.34", "--before-all=true")
    assert [each["glibc"] for each in targets.values()] == ["2.34", "2.34"]
    assert all(not each["before-all-files"] for each in targets.values())


@pytest.mark.quick
def test_the_variable_for_linux_wins_over_the_general_one(demo):
    targets, _ = planned(demo, "--py=3.9", CIBW_TEST_COMMAND_LINUX="linux", CIBW_TEST_COMMAND="all")
    assert [each["test-command"] for each in targets.values()] == ["linux", "linux"]


@pytest.mark.quick
def test_a_switch_turns_the_reader_off(demo):
    targets, said = planned(demo, "--no-cibuildwheel", "--py=3.11")
    assert (list(targets), said) == (["cp311-manylinux_x86_64"], "")


def test_hooks_and_environment_reach_a_real_build(demo):
    target = demo.wheel("--arch=x86_64").target
    assert [pin["name"] for pin in target["build"]["requirements"]] == ["cython", "six"]
    assert (demo.members()["made"], demo.members()["seen"]) == (
        b"all\nbuild\n",
        b"/tmp/a b $raw 1\n",
    )


@pytest.mark.quick
def test_an_environment_string_means_what_it_does_to_a_shell():
    chance = random.Random(9)
    pieces = [
        "a",
        "$X",
        "${X}",
        "'$X \"'",
        '"$X b"',
        '"\\"q\\""',
        "$(echo c d)",
        '"$(echo "e")"',
        "`echo f`",
        "\\ ",
        ":",
        '"\\$X"',
    ]
    words = ["".join(chance.choices(pieces, k=3)) for _ in range(200)]
    ours = [expanding(next(cibuildwheel_shell.environment(f"V={word} W=1"))[2:]) for word in words]

    def evaluated(values):
        script = "X='x y'\n" + "\n".join(f'V={value}; echo "$V"' for value in values)
        return subprocess.check_output(["bash", "-c", script], text=True).splitlines()

    assert list(zip(words, evaluated(ours), strict=True)) == list(
        zip(words, evaluated(words), strict=True)
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("command", "path", "does_more"),
    [
        ("LD_LIBRARY_PATH=/a:$X auditwheel repair -w {dest_dir} {wheel}", ["/a:${X}"], False),
        ('export LD_LIBRARY_PATH="$(pwd)/a b"; auditwheel repair {wheel}', ["$(pwd)/a b"], False),
        ("AUDITWHEEL_LD_LIBRARY_PATH={project}/l auditwheel repair", ["{project}/l"], False),
        ("auditwheel repair --ldpaths '/$a' {wheel} && abi3audit", ["/\\$a"], True),
        ("DYLD_LIBRARY_PATH=/a delocate-wheel", [], True),
    ],
)
def test_a_repair_commands_library_path_carries_over(project, command, path, does_more):
    table = f"[tool.cibuildwheel]\nrepair-wheel-command = {json.dumps(command)}"
    settings, said = planned(project(files={"cibuildwheel.toml": table}), "--py=3.11")
    assert settings["cp311-manylinux_x86_64"]["library-path"] == path
    assert ("taken from repair-wheel-command" in said) == does_more
