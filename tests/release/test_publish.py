"""Publishing to a real index."""

import json
import shutil
import subprocess

import pytest

from servers import LOGIN, package_index
from support import TFBUILD, Project, environment, sha256, tfbuild


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    demo = Project(
        tmp_path_factory.mktemp("release"),
        "module demo.c; echo ${V:-1.0} > /tmp/version",
        'py = ["3.11", "3.14", "3.14t"]',
    )
    for python in ("3.11", "3.14", "3.14t"):
        demo.wheel("-o", f"jobs/{python}", py=python)
    return demo


@pytest.fixture
def jobs(built, tmp_path):
    return shutil.copytree(built.folder / "jobs", tmp_path / "jobs")


def redo(built, jobs, *flags, status=0):
    shutil.rmtree(jobs / "3.14")
    built.wheel("-o", jobs / "3.14", *flags, py="3.14", status=status)


def killed(built, jobs):
    path = jobs / "3.14/.tfbuild/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["targets"][0]["status"] = "pending"
    path.write_text(json.dumps(manifest))


SPOILERS = {
    "is missing": lambda built, jobs: shutil.rmtree(jobs / "3.14"),
    "failed at test": lambda built, jobs: redo(built, jobs, "--test-command=false", status=1),
    "not tested": lambda built, jobs: redo(built, jobs, "--no-test"),
    "did not finish": killed,
    "has changed since": lambda built, jobs: next(jobs.glob("3.14/*.whl")).write_bytes(b"altered"),
    "has another version": lambda built, jobs: redo(built, jobs, "--environment=V=2.0"),
}


@pytest.mark.parametrize("problem", SPOILERS)
def test_a_spoiled_release_uploads_nothing(built, jobs, tmp_path, problem):
    SPOILERS[problem](built, jobs)
    with package_index(tmp_path / "index") as (url, _):
        assert (
            problem in tfbuild("publish", jobs, "--repository-url", url, env=LOGIN, status=1).stderr
        )
    assert list((tmp_path / "index").iterdir()) == []
    if "version" not in problem:
        assert problem in tfbuild("report", jobs, status=1).stdout


def test_an_index_that_dies_half_way_is_completed_by_a_rerun(jobs, tmp_path):
    index = tmp_path / "index"
    with package_index(index) as (url, server):
        command = ["publish", str(jobs), "--repository-url", url.replace("//", "//me:hunter2@")]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*TFBUILD, *command], env=environment(), **pipes) as publishing:
            assert publishing.stdout.readline().startswith("uploaded")
            server.kill()
            complaint = publishing.communicate()[1]
    assert (
        publishing.returncode == 1
        and "hunter2" not in complaint
        and len(list(index.iterdir())) == 1
    )
    with package_index(index, int(url.split(":")[2].strip("/"))):
        assert [line.split(":")[0] for line in tfbuild(*command).stdout.splitlines()] == [
            "already there",
            "uploaded",
            "uploaded",
        ]
        assert {sha256(path) for path in index.iterdir()} == {
            sha256(path) for path in jobs.glob("*/*.whl")
        }


def test_a_dry_run_uploads_nothing(jobs, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        run = tfbuild("publish", jobs, "--repository-url", url, "--dry-run")
    assert run.stdout.count("would upload") == 3 and not any((tmp_path / "index").iterdir())


def test_a_file_that_the_index_has_with_other_bytes_stops_the_upload(jobs, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        (tmp_path / "index" / next(jobs.glob("*/*.whl")).name).write_bytes(b"other bytes")
        run = tfbuild("publish", jobs, "--repository-url", url, env=LOGIN, status=1)
    assert "has other bytes" in run.stderr and len(list((tmp_path / "index").iterdir())) == 1


def test_pypi_is_not_offered_a_local_version(project):
    demo = project("module demo.c; echo 1.0+local > /tmp/version")
    demo.wheel()
    assert "local version" in demo.tfbuild("publish", "wheelhouse", "--dry-run", status=1).stderr
