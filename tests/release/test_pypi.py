"""What PyPI would refuse. Its index is stood in for by --check-url, and nothing is uploaded."""

from datetime import UTC, datetime, timedelta

import pytest

from support import make_wheel, serving, write
from tfbuild.cache import Cache
from tfbuild.indexes.simple_api import File
from tfbuild.release import pypi
from tfbuild.wheels.pypi_rules import metadata_refusals

HEAD = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("rest", "refused"),
    [
        ("Classifier: Topic :: No Such Topic", "unknown classifier"),
        ("Classifier: Natural Language :: Ukranian", "deprecated classifier"),
        (f"Summary: {'a' * 513}", "summary"),
        (f"Project-URL: {'a' * 33}, https://example.org", "label"),
        ("Project-URL: Source, git@example.org:a/b", "not http or https"),
        ("Author-email: Ann <ann@localhost>", "email address"),
        ("\n`unclosed", "does not render"),
    ],
)
def test_each_rule(rest, refused):
    (found,) = metadata_refusals(f"{HEAD}{rest}\n".encode())
    assert refused in found


@pytest.mark.quick
def test_ordinary_metadata_passes():
    rest = "Home-page: UNKNOWN\nAuthor-email: Ann <ann@python.org>, bo@python.org\n"
    rest += "Classifier: Typing :: Typed\nDescription-Content-Type: text/markdown\n\n`unclosed"
    assert list(metadata_refusals(f"{HEAD}{rest}".encode())) == []


@pytest.mark.quick
def test_a_macos_tag_with_a_minor_version(tmp_path):
    wheels = [
        make_wheel(tmp_path, tag=f"cp311-cp311-macosx_{v}_arm64") for v in ("10_9", "11_0", "14_2")
    ]
    with Cache(tmp_path / "cache") as cache:
        assert [each.subject for each in pypi.content_problems(wheels, cache)] == [wheels[2].name]


def listed(version="0.9", size=1, days=0):
    when = datetime.now(UTC) - timedelta(days=days)
    return {"demo": [File("demo.whl", "", "demo", version, uploaded=when, size=size)]}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("megabytes", "had", "max_size", "problem"),
    [
        (100, 1, 0, ""),
        (101, 1, 0, "100 MiB"),
        (101, 1, 200 << 20, ""),
        (101, 150 << 20, 0, ""),
        (1, 10 << 30, 0, "10 GiB"),
        (1, 11 << 30, 0, ""),
    ],
)
def test_sizes(tmp_path, megabytes, had, max_size, problem):
    with (tmp_path / "demo-1.0.tar.gz").open("wb") as file:
        file.truncate(megabytes << 20)
    found = list(pypi.size_problems(list(tmp_path.iterdir()), listed(size=had), max_size))
    assert [problem in each.message for each in found] == ([True] if problem else [])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("version", "days", "count"), [("1.0.0", 15, 1), ("1.0", 13, 0), ("0.9", 15, 0)]
)
def test_a_release_closes_after_two_weeks(tmp_path, version, days, count):
    files = [tmp_path / "demo-1.0.tar.gz"]
    assert len(list(pypi.closed_releases(files, listed(version, days=days)))) == count


def test_a_first_trusted_release_of_several_names_is_refused_whole(project, tmp_path):
    demo = project(settings='py = "3.11"\n[tool.tfbuild.variants.a]\n[tool.tfbuild.variants.b]')
    demo.wheel()
    with serving(write(tmp_path / "index", {"index.html": ""})) as url:
        command = ("publish", "wheelhouse", "--dry-run", "--check-url", url)
        assert demo.tfbuild(*command).stdout.count("would upload") == 3
        run = demo.tfbuild(*command, env={"ACTIONS_ID_TOKEN_REQUEST_URL": url}, status=1)
    assert "demo-a, demo-b: are not on PyPI yet" in run.stderr


def test_a_build_warns_of_what_publish_refuses(project):
    demo = project()
    demo.replace(
        "shell_backend.py", '"Metadata-Version: 2.1",', '"Metadata-Version: 2.1", "Classifier: No",'
    )
    assert "unknown classifier 'No'" in demo.wheel().stderr
    assert "classifier" in demo.tfbuild("publish", "wheelhouse", "--dry-run", status=1).stderr
