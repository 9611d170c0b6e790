"""GitLab's pipeline: its schema, and each kind of it played job by job."""

import shutil
import subprocess
import sys

import pytest

from github import require_green
from gitlab import GitLab, jobs_of
from servers import LOGIN, package_index
from support import GIT, Project
from tfbuild.generate.repository import Repository
from tfbuild.migrate.gitlab_ci import include_pipeline, steps_left
from tfbuild.release.upload import UploadIndex

SOURCE = f"git+https://example.org/tfbuild@{'0' * 40}"
COMMON = f"""
py = "3.11"
install-from = "{SOURCE}"
test-command = "python -c 'import demo; assert demo.answer() == 42'"
"""
INCLUDE = "include:\n  - local: /.gitlab/tfbuild.yml\n"
SAYS_ITS_CALL = {"tfbuild": '#!/bin/sh\necho "$* $TWINE_REPOSITORY"\n'}


def generated(project, settings=""):
    demo = project(settings=f'ci = "gitlab"\n{COMMON}{settings}', files={".gitlab-ci.yml": INCLUDE})
    demo.tfbuild("generate", "workflows")
    demo.commit()
    return demo


@pytest.mark.quick
def test_the_fullest_pipeline_fits_gitlabs_schema_and_keeps_text_as_text(project):
    settings = """
        arch = ["x86_64", "aarch64"]
        libc = ["glibc", "musl"]
        sdist = true
        runner = "big"
        arm-runner = "arm"
        remote-cache = "https://cache.example.org"
        nightly-url = "https://example.org/$HOME"
        nightly-check = "echo 'a: b' # $c"
        environment = { A = "$HOME" }
        other-platforms = ["linux", "macos", "windows"]
        [tool.cibuildwheel.linux]
        archs = "x86_64 i686 armv7l s390x"
    """
    demo = generated(project, settings)
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.gitlab-ci"]
    subprocess.run([*check, demo.folder / ".gitlab/tfbuild.yml"], check=True)
    assert not (demo.folder / ".github").exists()
    jobs = jobs_of(demo.folder)
    assert jobs["tfbuild release test musllinux_aarch64 native"]["tags"] == ["arm"]
    assert jobs["tfbuild nightly publish"]["variables"]["URL"]["expand"] is False
    on_a_mac = jobs["tfbuild release cibuildwheel macos"]
    assert on_a_mac["variables"]["CIBW_ENVIRONMENT"]["expand"] is False and on_a_mac["tags"]
    assert [name for name, job in jobs.items() if "PYPI_ID_TOKEN" in job.get("id_tokens", ())] == [
        "tfbuild release publish",
        "tfbuild release dry-run",
    ]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("source", "variables", "last"),
    [
        ("push", {}, None),
        ("push", {"CI_COMMIT_TAG": "docs"}, None),
        ("push", {"CI_COMMIT_TAG": "v1/2"}, None),
        ("schedule", {}, None),
        ("push", {"CI_COMMIT_TAG": "demo/v1.2"}, "publish wheelhouse --tag demo/v1.2"),
        ("web", {"CI_COMMIT_TAG": "v1.2", "WHEELS": "dry-run"}, "publish wheelhouse --dry-run"),
        ("web", {"WHEELS": "testpypi"}, "publish wheelhouse testpypi"),
        ("schedule", {"WHEELS": "nightly"}, "publish wheelhouse"),
    ],
)
def test_each_event_starts_its_own_jobs(project, tmp_path, source, variables, last):
    gitlab = GitLab(generated(project).folder, tmp_path, programs=SAYS_ITS_CALL)
    logs = [job.read("log").strip() for job in gitlab.play(source, **variables).values()]
    assert [log for log in logs if log.startswith("publish")] == ([last] if last else [])
    assert len(logs) == (3 if last else 0)


@pytest.mark.quick
def test_a_failed_build_is_reported_and_publishes_nothing(project, tmp_path):
    fails = {"tfbuild": '#!/bin/sh\n[ "$1" != wheel ]\n'}
    gitlab = GitLab(generated(project).folder, tmp_path, programs=fails)
    jobs = gitlab.play("push", CI_COMMIT_TAG="v1.0")
    assert [job.result for job in jobs.values()] == ["failure", "success", "skipped"]
    assert gitlab.play("merge_request_event")["tfbuild presubmit"].result == "failure"


@pytest.mark.slow
def test_init_gives_a_presubmit_a_nightly_and_a_release_that_pass(project, tmp_path):
    index = tmp_path / "index"
    with package_index(index) as (url, _):
        demo = project(settings=f'{COMMON}nightly-url = "{url}"\nrelease-url = "{url}"')
        demo.commit()
        demo.git("remote", "add", "origin", "git@gitlab.example.org:team/demo.git")
        said = demo.tfbuild("init").stdout
        assert "WHEELS=nightly" in said and "GitHub" not in said
        demo.commit()
        gitlab = GitLab(demo.folder, tmp_path / "gitlab", env=LOGIN)
        jobs = gitlab.play("merge_request_event")
        require_green(jobs)
        assert f"-- {SOURCE}" in jobs["tfbuild presubmit"].read("pip")
        assert (jobs["tfbuild presubmit"].folder / "artifacts/report/junit.xml").exists()
        require_green(gitlab.play("schedule", WHEELS="nightly"))
        require_green(gitlab.play("push", CI_COMMIT_TAG="v1.0"))
    assert sorted(path.name.partition("-cp")[0] for path in index.glob("*.whl")) == [
        "demo-1.0",
        "demo_nightly-1.0.dev20310203",
    ]


def test_the_lock_update_of_a_subfolder_asks_for_a_merge_request(project, index, tmp_path):
    index.add("dep", "1.0")
    top = Project(tmp_path / "top")
    demo = project(settings=f'{COMMON}index-url = "{index.url}/simple"\ntest-requires = ["dep"]')
    demo.folder = shutil.move(demo.folder, top.folder / "in here")
    top.commit()
    demo.tfbuild("init", "--ci=gitlab")
    top.commit()
    server = tmp_path / "server.git"
    subprocess.run([*GIT, "clone", "-q", "--bare", top.folder, server], check=True)
    subprocess.run([*GIT, "config", "receive.advertisePushOptions", "true"], cwd=server, check=True)
    (server / "hooks/post-receive").write_text("#!/bin/sh\necho $GIT_PUSH_OPTION_0 > options\n")
    (server / "hooks/post-receive").chmod(0o755)
    env = {"CI_PROJECT_URL": tmp_path / "server", "CI_SERVER_HOST": "example.org"}
    gitlab = GitLab(top.folder, tmp_path / "gitlab", env=env)
    require_green(gitlab.play("schedule", WHEELS="lock-update"))
    assert not (server / "options").exists()
    index.add("dep", "2.0")
    require_green(gitlab.play("schedule", WHEELS="lock-update"))
    assert (server / "options").read_text() == "merge_request.create\n"
    log = subprocess.check_output([*GIT, "log", "-1", "--branches=*/locks"], cwd=server, text=True)
    assert "| dep | 1.0 | 2.0 |" in log


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "is_added", "left"),
    [
        (b"", True, ""),
        (b"\xef\xbb\xbf# mine\r\nown:\r\n  script: !reference [.a, b]", True, ""),
        (b"spec:\n  inputs: {}\n---\nstages: [build]\n", True, "`stages`"),
        (b"include: other.yml\n", False, "`include`"),
        (b"{own: {script: a}}\n", False, "`include`"),
    ],
)
def test_the_users_own_file_includes_the_pipeline_or_is_left_alone(tmp_path, text, is_added, left):
    path = tmp_path / ".gitlab-ci.yml"
    path.write_bytes(text)
    repository = Repository.of(tmp_path)
    assert repository.usual_ci == "gitlab"
    assert include_pipeline(repository) == is_added
    assert not include_pipeline(repository)
    assert path.read_bytes().startswith(text)
    steps = list(steps_left(repository))
    assert len(steps) == bool(left) and all(left in step for step in steps)


@pytest.mark.quick
def test_a_setting_that_is_for_github_is_refused(project):
    demo = project(settings='ci = "gitlab"\nrelease-on = "release"')
    assert "is for GitHub" in demo.tfbuild("generate", "workflows", status=2).stderr


@pytest.mark.quick
def test_a_jobs_id_token_means_trusted_publishing(monkeypatch):
    monkeypatch.delenv("TWINE_PASSWORD", raising=False)
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL", raising=False)
    assert not UploadIndex.at("").is_trusted
    monkeypatch.setenv("PYPI_ID_TOKEN", "token")
    assert UploadIndex.at("").is_trusted
