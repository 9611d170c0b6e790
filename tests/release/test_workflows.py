"""The workflows, played step by step: a night, pull requests and a release."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from github import GitHub, pull_request, require_green
from servers import LOGIN, package_index
from support import REPOSITORY, Project, make_wheel, pip_install, tfbuild

COMMON = f"""
py = "3.11"
install-from = "git+https://example.org/tfbuild@{"0" * 40}"
test-command = "python -c 'import demo; assert demo.answer() == 42'"
"""
# No Mac is at hand. cibuildwheel says what it would build, and a made-up wheel stands for that.
ON_A_MAC = f"""#!/bin/bash
[[ $2 == cibuildwheel ]] || exit 0
test "$CIBW_TEST_COMMAND"
{sys.executable} "$@" --platform macos --archs arm64 --print-build-identifiers || exit
mkdir wheelhouse && cp "$MAC_WHEEL" wheelhouse
"""
SETUPTOOLS = {
    "setup.py": "from setuptools import Extension, setup\nsetup(py_modules=['about'], ext_modules=[Extension('demo', ['demo.c'])])",
    "about.py": "import importlib.metadata as m\ndef own(): return m.version(m.packages_distributions()['about'][0])",
}


def setuptools_project(project, settings):
    demo = project(settings=settings, files=SETUPTOOLS, requires=["setuptools"])
    demo.replace(
        "pyproject.toml", '"shell_backend"\nbackend-path = ["."]', '"setuptools.build_meta"'
    )
    return demo


def with_workflows(project, settings):
    demo = setuptools_project(project, textwrap.dedent(settings) + COMMON)
    demo.tfbuild("lock")
    demo.tfbuild("generate")
    demo.commit()
    return demo


def with_a_mac(demo, folder, env=None):
    wheel = make_wheel(folder, tag="cp311-cp311-macosx_11_0_arm64")
    env, programs = {"MAC_WHEEL": wheel, **(env or {})}, {"python": ON_A_MAC}
    return GitHub(demo.folder, folder / "github", secrets=LOGIN, env=env, programs=programs)


@pytest.mark.docker
def test_a_whole_night(project, engine, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        settings = f"""
            arch = ["x86_64", "aarch64"]
            sdist = true
            other-platforms = "macos"
            nightly-url = "{url}"
            nightly-check = "tfbuild run --arch x86_64 -- gcc --version"
        """
        demo = with_workflows(project, settings)
        jobs = with_a_mac(demo, tmp_path, engine).play("tfbuild-nightly.yml", "schedule")
        require_green(jobs)
        assert not any(job.read("sudo") for job in jobs.values())
        version = f"1.0.dev{jobs['Fix the date'].outputs['date']}"
        ends = [
            "-cp311-cp311-macosx_11_0_arm64.whl",
            "-cp311-cp311-manylinux_2_17_aarch64.manylinux_2_28_aarch64.whl",
            "-cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
            ".tar.gz",
        ]
        assert sorted(path.name for path in (tmp_path / "index").iterdir()) == [
            f"demo_nightly-{version}{end}" for end in ends
        ]
        assert "all passed, 2 wheels" in jobs["Report"].read("summary")
        python = pip_install(
            tmp_path / "venv", "--pre", "--only-binary=:all:", "-i", f"{url}simple", "demo-nightly"
        )
    code = "import about, demo; print(demo.answer(), about.own())"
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


@pytest.mark.slow
def test_a_tagged_release_with_another_platforms_wheel(project, tmp_path):
    index = tmp_path / "index"
    with package_index(index) as (url, _):
        make_wheel(index, {"gone.py": ""}, version="0.9", tag="cp311-cp311-manylinux2014_x86_64")
        settings = f'runner = "ubuntu-24.04"\nother-platforms = "macos"\nrelease-url = "{url}"'
        github = with_a_mac(with_workflows(project, settings), tmp_path)
        assert github.play("tfbuild-release.yml", "push", tag="docs") == {}
        jobs = github.play("tfbuild-release.yml", "push", tag="v1.1")
        assert "but the tag is v1.1" in jobs["Publish"].read("log")
        assert len(list(index.glob("*.whl"))) == 1
        rehearsal = {"inputs": {"upload": "dry-run"}}
        jobs = github.play("tfbuild-release.yml", "workflow_dispatch", rehearsal, tag="main")
        require_green(jobs)
        assert "would upload" in jobs["Publish"].read("log") and len(list(index.glob("*.whl"))) == 1
        jobs = github.play("tfbuild-release.yml", "push", tag="v1.0")
    require_green(jobs)
    assert jobs["Build macos"].read("log").split() == ["cp311-macosx_arm64"]
    assert "userns=0" in jobs["Build x86_64"].read("sudo")
    assert "lost files: - gone.py" in jobs["Report"].read("summary")
    assert sorted(path.name for path in index.glob("demo-1.0-*")) == [
        "demo-1.0-cp311-cp311-macosx_11_0_arm64.whl",
        "demo-1.0-cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
    ]


def test_a_release_waits_for_the_other_platforms_job(project, tmp_path):
    demo = with_workflows(project, 'runner = "ubuntu-24.04"\nother-platforms = "windows"')
    github = GitHub(demo.folder, tmp_path / "github", programs={"python": "#!/bin/sh\nexit 1"})
    jobs = github.play("tfbuild-release.yml", "push", tag="v1.0")
    assert (jobs["Build x86_64"].result, jobs["Publish"].result) == ("success", "skipped")
    assert "its job left no wheel" in jobs["Report"].read("summary")


def test_a_pull_request_from_a_fork_of_a_project_in_a_subfolder(project, tmp_path):
    demo = setuptools_project(project, COMMON)
    top = Project(tmp_path / "top")
    demo.folder = shutil.move(demo.folder, top.folder / "in here")
    top.commit()
    demo.tfbuild("lock")
    demo.tfbuild("generate")
    top.commit()
    (file,) = top.folder.glob(".github/workflows/*presubmit.yml")
    github = GitHub(top.folder, tmp_path / "github", variables={"TFBUILD_IMAGE_REPOSITORY": "a/b"})
    jobs = github.play(file.name, "pull_request", pull_request("fork/demo"))
    require_green(jobs)
    (job,) = jobs.values()
    assert job.runner == ["ubuntu-24.04"] and "docker/login-action" not in job.actions
    assert list(job.folder.glob("../artifacts/presubmit/*.whl"))


def test_the_image_variable_is_no_drift(project, tmp_path):
    demo = with_workflows(project, "")
    only_checks = f'#!/bin/sh\n[ "$1" != generate ] || exec {sys.executable} -m tfbuild "$@"\n'
    variables, programs = {"TFBUILD_IMAGE_REPOSITORY": "example.org/a"}, {"tfbuild": only_checks}
    github = GitHub(demo.folder, tmp_path / "github", variables=variables, programs=programs)
    jobs = github.play("tfbuild-presubmit.yml", "pull_request", pull_request())
    require_green(jobs)
    assert "up to date" in jobs["Presubmit"].read("log")
    jobs = github.play("tfbuild-lock-update.yml", "schedule")
    assert "docker/login-action" in jobs["Update the locks"].actions


@pytest.mark.quick
@pytest.mark.parametrize(
    ("draft", "label", "result"),
    [(False, "bug", "failure"), (True, "bug", "skipped"), (True, "force-presubmit", "failure")],
)
def test_no_label_makes_a_failing_pull_request_mergeable(project, tmp_path, draft, label, result):
    demo = project(settings=COMMON)
    demo.tfbuild("generate", "workflows")
    demo.commit()
    github = GitHub(demo.folder, tmp_path / "github", programs={"tfbuild": "#!/bin/sh\nexit 1"})
    assert (
        github.play("tfbuild-presubmit.yml", "merge_group", {"merge_group": {"head_sha": "a"}})[
            "Presubmit"
        ].result
        == "failure"
    )
    event = pull_request(action="labeled", draft=draft, labels=[label])
    assert github.play("tfbuild-presubmit.yml", "pull_request", event)["Presubmit"].result == result


@pytest.mark.slow
def test_the_manuals_short_workflow_releases(project, tmp_path):
    (text,) = re.findall(
        r"```yaml\n(.*?)```", (REPOSITORY / "docs/guides/releases.md").read_text(), re.DOTALL
    )
    assert len(text.splitlines()) <= 25
    demo = setuptools_project(project, COMMON)
    demo.write({".github/workflows/own.yml": text})
    demo.tfbuild("lock")
    demo.commit()
    with package_index(tmp_path / "index") as (url, _):
        github = GitHub(demo.folder, tmp_path / "github", env=LOGIN | {"TWINE_REPOSITORY_URL": url})
        require_green(github.play("own.yml", "push", tag="v1.0"))
    assert sorted(path.suffix for path in (tmp_path / "index").iterdir()) == [".gz", ".whl"]
