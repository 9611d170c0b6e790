"""Generated files, as their real readers and linters see them."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import REPOSITORY, Project, tfbuild

AWKWARD = r"""
py = "3.11"
arch = ["x86_64", "aarch64"]
copt = ['-DA="b c" #d', '-DE=\$f']
action_env = ["G=it's"]
sdist = true
arm-runner = ["ubuntu-24.04-arm"]
cuda = ["none", "13"]
gpu-runner = ["self-hosted", "gpu"]
test-command = "true"
build-on-arm = true
nightly-url = "https://example.org/${{ secrets.X }}; rm"
nightly-check = ["echo 'a: b' # c \u007f \u2028 d"]
other-platforms = ["macos", "windows", "linux"]
environment = { H = "${{ secrets.Y }}" }
after-release = "own.yml"
fork-runner = "ubuntu-latest"
lock-dir = "my locks"
remote-cache = "https://cache.example.org"
cluster = "tls://scheduler.example.org:8786"
"""
OWN_WORKFLOW = {
    ".github/workflows/own.yml": "on: workflow_call\npermissions: {}\njobs: {a: {runs-on: ubuntu-24.04, steps: [run: 'true']}}"
}


def linted(folder):
    tools = Path(sys.executable).parent
    subprocess.run([tools / "hadolint", *folder.glob("containers/*.Dockerfile")], check=True)
    subprocess.run([tools / "zizmor", "--offline", "-q", folder / ".github/workflows"], check=True)
    script = "actionlint .github/workflows/*.yml && find . -name '*.sh' ! -name build.sh -exec shellcheck {} +"
    return (
        tfbuild(
            "run",
            "--py=3.11",
            "--arch=x86_64",
            "--tool=actionlint,shellcheck",
            "sh",
            "-c",
            script,
            cwd=folder,
        ).stdout
        == ""
    )


@pytest.mark.quick
def test_this_repositorys_files_are_current():
    assert "up to date" in tfbuild("generate", "--check", cwd=REPOSITORY).stdout


def test_this_repositorys_files_pass_the_linters():
    assert linted(REPOSITORY)


@pytest.mark.slow
def test_awkward_settings_stay_data(project):
    own_labels = {".github/actionlint.yaml": "self-hosted-runner: {labels: [gpu]}"}
    demo = project(settings=AWKWARD, files=own_labels | OWN_WORKFLOW)
    demo.commit()  # actionlint looks for its settings only in a repository
    demo.tfbuild("generate")
    assert linted(demo.folder)
    jobs = yaml.safe_load(demo.files(".github")["tfbuild-nightly.yml"])["jobs"]
    assert (
        jobs["publish"]["steps"][-1]["env"]["URL"]
        == "https://example.org/${{ '${{' }} secrets.X }}; rm"
    )
    builds, tests = (jobs[name]["strategy"]["matrix"]["include"] for name in ("build", "test"))
    assert [row["runner"] for row in builds if row["name"] == "aarch64"] == [["ubuntu-24.04-arm"]]
    assert [row["kind"] for row in tests] == ["gpu"]
    assert "echo 'a: b' # c \x7f \u2028 d" in [step.get("run") for step in jobs["checks"]["steps"]]


@pytest.mark.slow
@pytest.mark.long
def test_real_bazel_reads_back_the_intended_options(project):
    files = {".bazelrc": "import %workspace%/containers/tfbuild.bazelrc", "MODULE.bazel": ""}
    demo = project(settings=AWKWARD, files=files)
    demo.tfbuild("generate", "bazelrc")
    script = "bazel --output_user_root=/tmp/bazel --batch build --announce_rc --nofetch --config=cp311-manylinux_aarch64 2>&1"
    said = demo.tfbuild(
        "run", "--arch=x86_64", "--tool=bazel 9.*", "sh", "-c", script, status=None
    ).stdout
    definitions = dict(
        re.findall(r"Found applicable config definition build:(\S+) in file \S+: (.*)", said)
    )
    assert definitions, said
    assert definitions["cp311-manylinux_aarch64"].endswith(
        '--copt=-DA="b c" #d --copt=-DE=\\$f --action_env=G=it\'s'
    ), said
    assert "PYTHON_BIN_PATH=/opt/python/cp311-aarch64/bin/python3" in definitions["cp311-aarch64"]
    assert re.search(r"CC=/opt/devtoolset/bin/gcc .*cache-silo-key=\w{16}", definitions["aarch64"])
    assert "Unrecognized option" not in said


@pytest.mark.quick
def test_a_file_of_the_users_is_never_overwritten(project):
    demo = project(settings='py = "3.11"', files={"containers/x86_64.Dockerfile": "mine"})
    assert "did not write containers/x86_64.Dockerfile" in demo.tfbuild("generate", status=2).stderr
    assert demo.files("containers") == {"x86_64.Dockerfile": b"mine"}


@pytest.mark.quick
def test_check_shows_drift(project):
    demo = project(settings='py = "3.11"')
    demo.tfbuild("generate")
    demo.tfbuild("generate", "--check")
    demo.replace("pyproject.toml", '"3.11"', '"3.12"')
    diff = demo.tfbuild("generate", "--check", status=1).stdout
    assert "+COPY layers/python-cp312-x86_64" in diff


@pytest.mark.quick
def test_only_generated_files_are_removed_when_they_are_no_longer_needed(project):
    demo = project(settings='py = "3.11"', files={"containers/mine.Dockerfile": "mine"})
    demo.tfbuild("generate", "--arch=x86_64,aarch64")
    demo.tfbuild("generate")
    dockerfiles = {name for name in demo.files("containers") if "Docker" in name}
    assert dockerfiles == {"x86_64.Dockerfile", "mine.Dockerfile"}


@pytest.mark.quick
@pytest.mark.parametrize(
    "source", ["tfbuild", "tfbuild==1", "git+https://example.org/tfbuild@main"]
)
def test_tfbuild_is_never_installed_from_an_unpinned_source(project, source):
    assert (
        "install-from" in project().tfbuild("generate", f"--install-from={source}", status=2).stderr
    )


@pytest.mark.quick
def test_the_workflows_are_safe_on_shared_runners():
    workflows = {
        path.stem.removeprefix("tfbuild-"): yaml.safe_load(path.read_text())
        for path in REPOSITORY.glob("workflows/*.yml")
    }
    caches = {}
    for name, workflow in workflows.items():
        steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
        assert workflow["permissions"] == {} and not any(
            "${{" in step.get("run", "") for step in steps
        )
        caches[name] = {
            step["uses"].split("@")[0] for step in steps if "cache" in step.get("uses", "")
        }
        if name != "presubmit":
            assert all(
                "fork" in job.get("if", "") or ("if" not in job and job["needs"])
                for job in workflow["jobs"].values()
            )
    assert (caches["nightly"], caches["presubmit"], caches["release"]) == (
        {"actions/cache"},
        {"actions/cache/restore"},
        set(),
    )
    assert "ubuntu" in workflows["presubmit"]["jobs"]["presubmit"]["runs-on"]


@pytest.mark.quick
def test_this_repositorys_nightly_is_short():
    assert len((REPOSITORY / "workflows/tfbuild-nightly.yml").read_text().splitlines()) < 200


@pytest.mark.quick
def test_only_the_nightly_writes_to_the_remote_cache_and_releases_do_not_read_it(project):
    demo = project(settings=AWKWARD + "remote-cache-upload = true", files=OWN_WORKFLOW)
    demo.tfbuild("generate", "workflows")
    files = {name: text.decode() for name, text in demo.files(".github").items()}
    assert [name for name in files if "UPLOAD_URL" in files[name]] == ["tfbuild-nightly.yml"]
    presubmit = yaml.safe_load(files["tfbuild-presubmit.yml"])["jobs"]["presubmit"]
    assert presubmit["env"]["TFBUILD_REMOTE_CACHE_UPLOAD"] == "false"
    jobs = yaml.safe_load(files["tfbuild-release.yml"])["jobs"].values()
    scripts = [step.get("run", "") for job in jobs for step in job.get("steps", ())]
    builds = [each for each in scripts if each.startswith(("tfbuild wheel", "tfbuild test"))]
    assert len(builds) == 2 and all("--no-cache" in each for each in builds)


@pytest.mark.quick
def test_only_the_build_jobs_of_nightlies_and_releases_get_the_cluster(project):
    demo = project(settings=AWKWARD, files=OWN_WORKFLOW)
    demo.tfbuild("generate", "workflows")
    users = set()
    for name, text in demo.files(".github").items():
        for job, steps in yaml.safe_load(text)["jobs"].items():
            if "secrets.CLUSTER_KEY" in str(steps):
                assert "tfbuild/cluster/dependencies.txt" in str(steps)
                users.add((name, job))
            elif "tfbuild wheel" in str(steps):
                assert " --cluster= " in str(steps)
    assert users == {("tfbuild-nightly.yml", "build"), ("tfbuild-release.yml", "build")}


@pytest.mark.quick
def test_jobs_follow_the_projects_executor_and_not_one_machines(project):
    demo = project(settings='py = "3.11"\nexecutor = "sandbox"')
    demo.tfbuild("generate", "workflows", env={"TFBUILD_EXECUTOR": "docker"})
    files = demo.files(".github")
    assert "tfbuild-runner-images.yml" not in files
    assert not any(b"docker/login" in text or b'"docker"' in text for text in files.values())


@pytest.mark.quick
def test_projects_of_one_repository_keep_their_own_workflows(project, tmp_path):
    top = project(settings='py = "3.11"')
    inner = Project(top.folder / "inner", settings='py = "3.11"')
    inner.tfbuild("generate", "workflows")  # as yet in no repository, so they land beside it
    top.commit()
    for each in (top, inner):
        each.tfbuild("generate", "workflows")
    top.tfbuild("generate", "workflows", "--check")
    assert {"tfbuild-nightly.yml", "tfbuild-inner-nightly.yml"} < top.files(".github").keys()
    assert inner.files(".github") == {}


@pytest.mark.quick
def test_the_pins_that_workflows_install_meet_the_dependencies():
    text = (REPOSITORY / "tfbuild/dependencies.txt").read_text()
    text += (REPOSITORY / "tfbuild/cluster/dependencies.txt").read_text()
    pins = set(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
    pinned = dict(pins)
    assert len(pinned) == len(pins)
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for wanted in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["cluster"]
    ):
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier


def test_a_users_copy_stays_and_an_edit_is_kept(project):
    demo = project(settings='py = "3.11"')
    demo.tfbuild("generate", "containers")
    generated = demo.folder / "containers/x86_64.Dockerfile"
    text = generated.read_text()
    demo.write({"containers/aarch64.Dockerfile": text, generated: f"{text}RUN mine\n"})
    demo.tfbuild("generate", "containers")
    assert generated.read_text() == generated.with_stem("aarch64").read_text() == text
    assert f"{text}RUN mine\n".encode() in demo.files(".tfbuild/replaced").values()
    demo.tfbuild("generate", "containers", "--check")
