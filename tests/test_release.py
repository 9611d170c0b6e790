"""Nightlies, publishing to a real index, and reports."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from servers import package_index
from support import TFBUILD, Project, environment, pip_install, sha256, tfbuild

LOGIN = {"TWINE_USERNAME": "me", "TWINE_PASSWORD": "hunter2"}
SETUPTOOLS = {
    "setup.py": "from setuptools import Extension, setup\nsetup(py_modules=['about'], ext_modules=[Extension('demo', ['demo.c'])])",
    "about.py": "from importlib.metadata import version\ndef own(): return version('demo')",
}


def setuptools_project(project, settings):
    demo = project(settings=settings, files=SETUPTOOLS, requires=["setuptools"])
    demo.replace(
        "pyproject.toml", '"shell_backend"\nbackend-path = ["."]', '"setuptools.build_meta"'
    )
    return demo


def play(job, checkout, artifacts, known, env):
    """Runs a job's own steps in a fresh clone, as GitHub would; artifacts pass through a folder."""
    output = checkout.parent / "output"
    env = environment(**env, GITHUB_OUTPUT=output, GITHUB_STEP_SUMMARY=checkout.parent / "summary")
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    for step in job["steps"]:
        action, given = step.get("uses", ""), step.get("with", {})
        if "upload-artifact" in action:
            assert given["include-hidden-files"]
            shutil.copytree(checkout / given["path"], artifacts / given["name"])
        elif "download-artifact" in action:
            for each in artifacts.glob(given.get("pattern") or given["name"]):
                shutil.copytree(
                    each,
                    checkout / given["path"] / each.name
                    if "pattern" in given
                    else checkout / given["path"],
                )
        elif "run" in step and step.get("name") != "Install tfbuild":
            variables = {
                name: known.get(value, value) for name, value in step.get("env", {}).items()
            }
            subprocess.run(
                ["bash", "-ec", step["run"]], cwd=checkout, env=env | variables, check=True
            )
    known["${{ needs.date.outputs.date }}"] = output.read_text().strip().removeprefix("date=")


@pytest.mark.xdist_group("docker")
def test_a_whole_night(project, engine, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        settings = f"""
            py = "3.11"
            arch = ["x86_64", "aarch64"]
            sdist = true
            test-command = "python -c 'import demo; assert demo.answer() == 42'"
            nightly-url = "{url}"
            nightly-check = "tfbuild run --arch x86_64 -- gcc --version"
        """
        demo = setuptools_project(project, settings)
        demo.tfbuild("lock")
        demo.tfbuild("generate")
        demo.commit()
        jobs = yaml.safe_load(demo.files(".github")["tfbuild-nightly.yml"])["jobs"]
        known = {f"${{{{ secrets.{name} }}}}": value for name, value in LOGIN.items()}
        known["${{ toJSON(needs) }}"] = json.dumps(
            {name: {"result": "success"} for name in jobs["report"]["needs"]}
        )
        for name, job in jobs.items():
            demo.git("clone", "-q", ".", tmp_path / name)
            play(job, tmp_path / name, tmp_path / "artifacts", known, engine)
        version = f"1.0.dev{known['${{ needs.date.outputs.date }}']}"
        ends = [
            "-cp311-cp311-manylinux_2_28_aarch64.whl",
            "-cp311-cp311-manylinux_2_28_x86_64.whl",
            ".tar.gz",
        ]
        assert sorted(path.name for path in (tmp_path / "index").iterdir()) == [
            f"demo_nightly-{version}{end}" for end in ends
        ]
        assert "all passed, 2 wheels" in (tmp_path / "summary").read_text()
        python = pip_install(
            tmp_path / "venv", "--pre", "--only-binary=:all:", "-i", f"{url}simple", "demo-nightly"
        )
    code = "import demo, importlib.metadata as m; print(demo.answer(), m.version('demo-nightly'))"
    assert subprocess.check_output([python, "-c", code], text=True) == f"42 {version}\n"
    rebuilt = tfbuild(
        "wheel",
        next(tmp_path.glob("index/*.tar.gz")),
        "--arch=x86_64",
        "--no-sdist",
        "--json",
        cwd=tmp_path,
    )
    assert rebuilt.target["wheel"].startswith(f"demo_nightly-{version}-")


def test_a_nightlys_name_is_settable_and_old_lookups_are_warned_of(project):
    demo = setuptools_project(
        project, 'nightly-name = "{name}-next"\nnightly-version = "{release}a{date}"'
    )
    run = demo.wheel("--nightly", "--date=20260131")
    assert (
        run.target["wheel"].startswith("demo_next-1.0a20260131-")
        and "about.py looks up demo" in run.stderr
    )
    assert (
        b"Name: demo-next\nVersion: 1.0a20260131\n"
        in demo.members()["demo_next-1.0a20260131.dist-info/METADATA"]
    )
    assert (
        demo.wheel("--nightly", "--date=20260201")
        .target["wheel"]
        .startswith("demo_next-1.0a20260201-")
    )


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
        assert tfbuild(*command, "--dry-run").stdout.count("would upload") == 3 and not any(
            index.iterdir()
        )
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
        next(index.iterdir()).write_bytes(b"other bytes")
        assert "has other bytes" in tfbuild(*command, status=1).stderr


def test_pypi_is_not_offered_a_local_version_and_native_tests_can_be_required(project):
    demo = project("module demo.c; echo 1.0+local > /tmp/version")
    demo.wheel("--arch=aarch64")
    assert "local version" in demo.tfbuild("publish", "wheelhouse", "--dry-run", status=1).stderr
    assert (
        "real aarch64 machine"
        in demo.tfbuild("report", "wheelhouse", "--native-tests=aarch64", status=1).stdout
    )


def test_a_report_groups_failures_marks_flaky_tests_and_keeps_output_as_text(project):
    tests = """
        import pathlib
        def test_flaky():
            mark = pathlib.Path("/tmp/seen")
            assert mark.exists() or mark.touch()
        def test_broken():
            raise ValueError("<script>alert(1)</script> | \\x1b[0m")
    """
    demo = project(
        settings='test-requires = "pytest"\ntest-attempts = 2', files={"test_it.py": tests}
    )
    run = demo.wheel("--test-command=pytest {project}/test_it.py -k flaky")
    assert (
        run.target["tests"]["status"] == "flaky"
        and "Flaky tests" in demo.tfbuild("report", "wheelhouse").stdout
    )
    demo.wheel("--test-command=pytest {project}/test_it.py", py="3.11,3.14", status=1)
    summary = demo.tfbuild(
        "report", "wheelhouse", "-o", "report", '--jobs={"lint": {"result": "cancelled"}}', status=1
    ).stdout
    assert (
        summary.count("test_broken") == 1
        and "cp311-manylinux_x86_64, cp314" in summary
        and "job lint" in summary
    )
    files, tags = demo.files("report"), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(files["report.html"].decode())
    assert (
        "pre" in tags
        and not tags & {"script", "link", "img"}
        and b"&lt;script&gt;" in files["report.html"]
    )
    suites = ElementTree.fromstring(files["junit.xml"])
    assert [suite.get("failures") for suite in suites] == ["2", "2", "1"]
