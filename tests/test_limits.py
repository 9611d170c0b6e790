"""Input past a limit, or of the wrong shape, gets a short refusal in bounded memory."""

import random
import resource
import tarfile
import zipfile

import pytest
import tomlkit

from support import make_wheel, tfbuild, write
from tfbuild.cache import Cache
from tfbuild.driver.request import open_request
from tfbuild.errors import Error
from tfbuild.settings.model import specs

TAG = "cp311-cp311-manylinux_2_28_x86_64"
INFO = "demo-1.0.dist-info"


def bounded(*arguments, status, **options):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)

    run = tfbuild(*arguments, status=status, preexec_fn=limit, timeout=120, **options)
    assert len(run.stderr) < 10_000
    return run.stdout + run.stderr


def doubling(form, levels=30):
    return "".join(form.format(number, number + 1) for number in range(levels))


SETTINGS = {
    "braces": ("skip = '" + "{a,b}" * 40 + "'", "limit of 1,000"),
    "range": ("[tool.cibuildwheel]\nskip = 'cp{1..999999999}-*'", "limit of 1,000"),
    "nested braces": ("skip = '" + "{a," * 2000 + "}" * 2000 + "'", "limit of 1,000"),
    "nested arrays": ("copt = " + "[" * 2000 + "]" * 2000, "limit of 32"),
    "dotted key": ("config-settings." + "a." * 200_000 + "b = 1", "limit of 32"),
    "size": ("max-size = '" + "9" * 400 + "'", "expected a size"),
    "digits": ("jobs = " + "9" * 5000, "too many digits"),
    "jobs": ("jobs = 900000000", "limit of 10000"),
    "long file": ("#" * 9_000_000, "limit of 8.0 MB"),
    "marker": ("test-requires = ['a; " + "(" * 5000 + "']", "is not a requirement"),
    "groups": (
        "test-groups = 'g0'\n[dependency-groups]\ng30 = []\n"
        + doubling('g{0} = [{{include-group = "g{1}"}}, {{include-group = "g{1}"}}]\n'),
        "limit of 10,000",
    ),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", SETTINGS)
def test_oversized_settings(project, name):
    text, expected = SETTINGS[name]
    demo = project(
        settings=text, files={"requirements/requirements_lock_3_11.txt": "# inputs x86_64:"}
    )
    assert expected in bounded("lock", "--check", "--py=3.11", cwd=demo.folder, status=2)


FILES = {
    "doubling configs": {
        ".tfbuildrc": doubling("common:c{0} --config=c{1} --config=c{1}\n")
        + "common:c30 --pre\ncommon --config=c0"
    },
    "chained configs": {
        ".tfbuildrc": doubling("common:c{0} --config=c{1}\n", 3000) + "common --config=c0"
    },
    "doubling imports": {".tfbuildrc": "import 0"}
    | {str(n): f"try-import {n + 1}\n" * 2 for n in range(30)},
    "doubling requirements": {"requirements.in": "-r 0", "30": ""}
    | {str(n): f"-r {n + 1}\n" * 2 for n in range(30)},
}


@pytest.mark.quick
@pytest.mark.parametrize("name", FILES)
def test_files_that_explode(project, name):
    demo = project(
        files=FILES[name] | {"requirements/requirements_lock_3_11.txt": "# inputs x86_64:"}
    )
    assert "over the limit" in bounded("lock", "--check", "--py=3.11", cwd=demo.folder, status=2)


METADATA = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"
MEMBERS = {
    "tags": (
        "WHEEL",
        "Wheel-Version: 1.0\nTag: " + "-".join([".".join(map(str, range(600)))] * 3),
        "limit of 1,000 tags",
    ),
    "long": ("METADATA", METADATA + "\n" + "a" * 5_000_000, "limit of 4.0 MB"),
    "fields": ("METADATA", METADATA + "Classifier: a\n" * 30_000, "limit of 20,000 fields"),
    "marker": ("METADATA", METADATA + "Requires-Dist: a; " + "(" * 5000, "METADATA"),
    "digits": ("METADATA", METADATA.replace("1.0", "9" * 5000), "METADATA"),
    "encoding": ("METADATA", METADATA.encode() + b"Requires-Dist: caf\xe9\n", "METADATA"),
}


@pytest.mark.parametrize("name", MEMBERS)
def test_odd_metadata_is_rejected(tmp_path, name):
    member, content, expected = MEMBERS[name]
    wheel = make_wheel(tmp_path, {f"{INFO}/{member}": content}, tag=TAG)
    assert expected in bounded("verify", wheel, cwd=tmp_path, status=1)
    if member == "METADATA":
        is_bad_requirement = name in ("marker", "encoding")
        run = tfbuild("test", wheel, cwd=tmp_path, status=2 if is_bad_requirement else 1)
        assert "failed at" in run.stdout


@pytest.mark.quick
def test_a_deep_sbom_is_passed_over(tmp_path):
    wheel = make_wheel(tmp_path, {f"{INFO}/sboms/tfbuild.cdx.json": "[" * 100_000}, tag=TAG)
    assert "ok" in bounded("verify", wheel, cwd=tmp_path, status=0)


@pytest.mark.quick
def test_a_deep_member_is_refused(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a/" * 1500 + "x"))
    assert "limit of 100 folders" in bounded("wheel", "a.tar.gz", cwd=tmp_path, status=2)


@pytest.mark.quick
def test_compression_that_cannot_be_read_in_bounded_memory_is_refused(tmp_path):
    wheel = make_wheel(tmp_path, tag=TAG)
    with zipfile.ZipFile(wheel, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("zeros", bytes(1000))
    assert "neither stored nor deflated" in bounded("verify", wheel, cwd=tmp_path, status=1)


def test_a_value_of_any_shape_in_pyproject_is_read_or_refused(tmp_path):
    ours = [f"tool.tfbuild.{name}" for name in (*specs(), "overrides", "variants")]
    theirs = [
        "build",
        "archs",
        "environment",
        "overrides",
        "linux",
        "test-requires",
        "before-all",
        "config-settings",
        "inherit",
    ]
    keys = [
        *("project", "tool", "build-system", "dependency-groups", "tool.cibuildwheel"),
        *(
            f"project.{name}"
            for name in (
                "name",
                "dynamic",
                "dependencies",
                "optional-dependencies",
                "requires-python",
            )
        ),
        *(f"build-system.{name}" for name in ("requires", "backend-path", "build-backend")),
        *(f"tool.cibuildwheel.{name}" for name in theirs),
    ]
    values = [
        1,
        -1,
        True,
        "",
        "a",
        "'",
        "[",
        "http://[",
        "\0",
        [],
        [1],
        [[]],
        [{}],
        {},
        {"a": 1},
        {"a": [{}]},
        [{"select": 1}],
        {"archs": []},
    ]
    chance, refused = random.Random(5), 0
    with Cache(tmp_path / "cache") as cache:
        for _ in range(1500):
            document = chance.choice(values)
            for part in reversed(chance.choice(chance.choice([keys, ours])).split(".")):
                document = {part: document}
            write(tmp_path, {"pyproject.toml": tomlkit.dumps(document)})
            try:
                open_request(tmp_path, "wheel", [], cache).targets()
            except Error:
                refused += 1
    assert 500 < refused < 1400


@pytest.mark.parametrize("line", ["-a==1", "a==one", "a==" + "9" * 5000], ids=range(3))
def test_a_lock_with_an_impossible_pin_is_named(project, line):
    demo = project(files={"requirements/build_lock_3_11.txt": line})
    assert "is not a pinned requirement" in demo.wheel(status=2).stderr
