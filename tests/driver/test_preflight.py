"""Mistakes are reported before anything compiles, and a dry run names the wheels."""

import shutil

import pytest

from support import tfbuild


@pytest.mark.quick
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--test-extras=tset", "has no extra tset"),
        ("--test-groups=dev", "there is no dependency group dev"),
        ("--test-requires=-r absent.txt", "cannot read absent.txt"),
        ("--supplied-by=torch", "does not depend on it"),
        ("--nightly-version={day}", "which is not valid"),
    ],
)
def test_a_dry_run_finds_a_mistake_in_the_settings(project, flag, message):
    demo = project(project="optional-dependencies.test = []")
    assert message in demo.wheel("--dry-run", "--nightly", flag, status=2).stderr


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--test-sources=tset", 2, "the project has no tset"),
        ("--test-requires=no-such-package", 1, "no-such-package was not found"),
        ("--test-command=python -c 'open", 1, "test-command is not valid shell"),
    ],
)
def test_a_mistake_that_concerns_the_tests_stops_the_build(locked, flag, status, message):
    run = locked().wheel(flag, status=status)
    assert message in run.stderr and run.target["stages"] == []


def test_a_dry_run_shows_the_names_that_the_wheels_get(project):
    demo = project(settings='[tool.tfbuild.variants.fast]\ncopt = "-O3"', name="my-demo")
    flags = ("--py=3.14t", "--nightly", "--date=20260101", "--no-older-tag")
    plan = demo.tfbuild("wheel", "--dry-run", *flags)
    assert plan.stdout.split() == ["cp314t-manylinux_x86_64", "cp314t-manylinux_x86_64-fast"]
    demo.tfbuild("wheel", *flags)
    assert len(demo.wheels()) == 2 and all(wheel.name in plan.stderr for wheel in demo.wheels())


@pytest.mark.quick
def test_a_dry_run_names_no_wheel_whose_tag_only_the_build_knows(project):
    assert (
        project(files={"setup.py": "py_limited_api = True"}).wheel("--dry-run").target["wheel"]
        is None
    )


@pytest.mark.parametrize(
    "flag",
    [
        "--test-sources=tests",
        "--test-command=python {project}/tests/run.py",
        "--before-build=sh ci/prepare.sh",
    ],
)
def test_an_sdist_that_lacks_a_file_is_named_as_the_cause(project, tmp_path, flag):
    sdist = shutil.make_archive(tmp_path / "demo-1.0", "gztar", tmp_path, project().folder.name)
    run = tfbuild("wheel", sdist, "--py=3.11", flag, cwd=tmp_path, status=None)
    assert run.status and "sdist lacks" in run.stderr


def test_so_is_one_that_the_user_has_unpacked(project):
    run = project(files={"PKG-INFO": ""}).wheel("--before-build=sh ci/prepare.sh", status=1)
    assert "sdist lacks" in run.stderr


@pytest.mark.quick
@pytest.mark.parametrize("command", [("wheel", "--dry-run"), ("run", "true")])
def test_two_downloads_of_one_name_are_refused(project, command):
    urls = [f"https://example.org/{each}/data.txt#sha256={each * 64}" for each in "ab"]
    run = project(settings=f"download = {urls}").tfbuild(*command, "--py=3.11", status=2)
    assert "two downloads have the same name" in run.stderr
