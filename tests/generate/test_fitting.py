"""Workflows fit the project, and none is generated that could never pass."""

import fnmatch

import pytest
import yaml

from support import Project
from tfbuild.release.publish import version_of_tag

pytestmark = pytest.mark.quick
CALLABLE = """
on:
  workflow_call:
    secrets: {CHAT: {}}
jobs:
  tell: {runs-on: ubuntu-24.04, permissions: {contents: write}, steps: [run: "true"]}
"""


def generated(demo, name="release"):
    demo.tfbuild("generate", "workflows", "--py=3.11")
    return yaml.safe_load(demo.files(".github")[f"tfbuild-{name}.yml"])


def steps_using(workflow, action):
    steps = (step for job in workflow["jobs"].values() for step in job.get("steps", ()))
    return [step for step in steps if step.get("uses", "").startswith(action)]


def test_workflows_chooses_which_exist(project):
    demo = project(settings='py = "3.11"\nexecutor = "sandbox"')
    demo.tfbuild("generate", "workflows")
    demo.replace("pyproject.toml", "executor", 'workflows = ["release"]\nexecutor')
    assert "removed" in demo.tfbuild("generate", "workflows").stdout
    assert list(demo.files(".github")) == ["tfbuild-release.yml"]
    demo.tfbuild("generate", "workflows", "--check")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("no-test = true", "untested"),
        ("cuda = ['none', '13']\nvariant-mark = 'local'", "local version"),
        ("enterprise-server = true", "release-url"),
        ("other-platforms = 'macos'\n[tool.cibuildwheel]\nskip = '*macosx*'", "selects no wheel"),
        ("before-release = 'absent.yml'", "there is no"),
        ("after-release = 'plain.yml'", "add workflow_call"),
    ],
)
def test_a_workflow_that_could_never_pass_is_refused(project, settings, cause):
    demo = project(settings=settings, files={".github/workflows/plain.yml": "on: push"})
    assert cause in demo.tfbuild("generate", "workflows", "--py=3.11", status=2).stderr
    assert list(demo.files(".github")) == ["plain.yml"]


def test_a_nightly_has_no_sdist_if_none_can_be_renamed(project):
    demo = project(settings="sdist = true")
    demo.replace("pyproject.toml", "[project]", "[tool.other]")

    def sdist_of(name):
        steps = generated(demo, name)["jobs"]["build"]["steps"]
        return next(
            step["env"]["TFBUILD_SDIST"] for step in steps if step.get("name") == "Build and test"
        )

    assert (sdist_of("nightly"), sdist_of("release")) == ("false", "${{ matrix.sdist }}")


def test_lfs_files_and_private_submodules_are_checked_out(project):
    demo = project(files={".gitattributes": "# *.bin filter=lfs"})
    demo.commit()
    assert {"lfs", "token"}.isdisjoint(steps_using(generated(demo), "actions/checkout")[0]["with"])
    demo.write({"data/.gitattributes": "*.bin filter=lfs -text", ".gitmodules": ""})
    for step in steps_using(generated(demo), "actions/checkout"):
        assert step["with"]["lfs"] is True and "CHECKOUT_TOKEN" in step["with"]["token"]


def test_a_tag_starts_the_release_of_its_own_project(tmp_path):
    top = Project(tmp_path, name="top")
    (top.folder / "pyproject.toml").unlink()
    inner = Project(tmp_path / "libs/lz4", name="py-lz4")
    top.commit()

    def started():
        inner.tfbuild("generate", "workflows", "--py=3.11")
        (path,) = top.folder.glob(".github/workflows/*release.yml")
        patterns = yaml.safe_load(path.read_text())[True]["push"]["tags"]
        tags = ("v1.2", "lz4-v1.2", "py-lz4/1.2", "libs/lz4/v1.2", "other-v1.2")
        assert {str(version_of_tag(tag)) for tag in tags} == {"1.2"}
        return [tag for tag in tags if any(fnmatch.fnmatch(tag, each) for each in patterns)]

    assert started() == ["v1.2", "lz4-v1.2", "py-lz4/1.2", "libs/lz4/v1.2"]
    Project(tmp_path / "other", name="other")
    assert started() == ["lz4-v1.2", "py-lz4/1.2", "libs/lz4/v1.2"]


def test_the_projects_own_workflows_get_what_they_declare(project):
    settings = "before-release = 'own.yml'\nafter-release = 'own.yml'\nrelease-on = 'release'"
    workflow = generated(project(settings=settings, files={".github/workflows/own.yml": CALLABLE}))
    jobs = workflow["jobs"]
    assert list(workflow[True]) == ["release", "workflow_dispatch"]
    assert (jobs["build"]["needs"], jobs["after"]["needs"]) == ("before", "publish")
    assert jobs["after"]["permissions"] == {"contents": "write"}
    assert jobs["before"]["secrets"] == {"CHAT": "${{ secrets.CHAT }}"}


def test_self_hosted_jobs_need_no_ubuntu_and_no_common_work_folder(project):
    demo = project(settings="job-timeout = '30h'")
    nightly = generated(demo, "nightly")
    assert steps_using(nightly, "actions/setup-python") == []
    assert [step["with"]["path"] for step in steps_using(nightly, "actions/cache")] == [
        ".tfbuild-cache"
    ]
    assert nightly["jobs"]["build"]["timeout-minutes"] == 1800


@pytest.mark.parametrize(("settings", "executor"), [("", "docker"), ("executor = 'auto'", "auto")])
def test_self_hosted_jobs_need_docker_only_if_no_executor_is_named(project, settings, executor):
    workflow = generated(project(settings=settings))
    (row,) = workflow["jobs"]["build"]["strategy"]["matrix"]["include"]
    assert row["executor"] == executor
    assert bool(steps_using(workflow, "docker/login-action")) == (executor == "docker")


def test_enterprise_server_gets_the_artifact_actions_that_it_has(project):
    demo = project(
        settings="enterprise-server = true\nworkflows = 'release'\nrelease-url = 'https://example.org'"
    )
    workflow = generated(demo)
    steps = steps_using(workflow, "actions/upload-artifact") + steps_using(
        workflow, "actions/download"
    )
    assert steps and all({"overwrite", "pattern"}.isdisjoint(step["with"]) for step in steps)
    lines = demo.files(".github")["tfbuild-release.yml"].splitlines()
    assert all(b"# v3." in line for line in lines if b"-artifact@" in line)
