"""Publishing to a real index."""

import json
import shutil
import subprocess

import pytest

from index_server import answer
from servers import LOGIN, package_index
from support import (
    TFBUILD,
    Project,
    QuietFiles,
    environment,
    make_wheel,
    serving,
    sha256,
    tfbuild,
    write,
)
from tfbuild.cache import Cache, default_root
from tfbuild.errors import Error
from tfbuild.network import Network
from tfbuild.release.signer import installed_signer
from tfbuild.release.upload import Uploader, UploadIndex

pytestmark = pytest.mark.xdist_group("publish")  # its tests share three builds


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


def edited(built, jobs):
    built.write({"edit": ""})
    redo(built, jobs)
    (built.folder / "edit").unlink()


SPOILERS = {
    "a different source": edited,
    "is missing": lambda built, jobs: shutil.rmtree(jobs / "3.14"),
    "failed at test": lambda built, jobs: redo(built, jobs, "--test-command=false", status=1),
    "not tested": lambda built, jobs: redo(built, jobs, "--no-test"),
    "did not finish": killed,
    "has changed since": lambda built, jobs: next(jobs.glob("3.14/*.whl")).write_bytes(b"altered"),
    "has another version": lambda built, jobs: redo(built, jobs, "--environment=V=2.0"),
}


@pytest.mark.slow
@pytest.mark.parametrize("problem", SPOILERS)
def test_a_spoiled_release_uploads_nothing(built, jobs, tmp_path, problem):
    SPOILERS[problem](built, jobs)
    with package_index(tmp_path / "index") as (url, _):
        assert (
            problem in tfbuild("publish", jobs, "--repository-url", url, env=LOGIN, status=1).stderr
        )
    assert list((tmp_path / "index").iterdir()) == []
    if problem not in ("has another version", "a different source"):
        assert problem in tfbuild("report", jobs, status=1).stdout


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_dry_run_uploads_nothing(jobs, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        run = tfbuild("publish", jobs, "--repository-url", url, "--dry-run")
    assert run.stdout.count("would upload") == 3 and not any((tmp_path / "index").iterdir())


@pytest.mark.slow
def test_a_file_that_the_index_has_with_other_bytes_stops_the_upload(jobs, tmp_path):
    with package_index(tmp_path / "index") as (url, _):
        (tmp_path / "index" / next(jobs.glob("*/*.whl")).name).write_bytes(b"other bytes")
        run = tfbuild("publish", jobs, "--repository-url", url, env=LOGIN, status=1)
    assert "has other bytes" in run.stderr and len(list((tmp_path / "index").iterdir())) == 1


def test_pypi_is_not_offered_a_local_version(project):
    demo = project("module demo.c; echo 1.0+local > /tmp/version")
    demo.wheel()
    assert "local version" in demo.tfbuild("publish", "wheelhouse", "--dry-run", status=1).stderr


MAC = "cp311-cp311-macosx_11_0_arm64"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (None, "macos: is missing"),
        ({"version": "1.1"}, "has another version"),
        ({"name": "other"}, "is not a wheel of demo"),
        ({"requires": ["a @ https://example.org/a.whl"]}, "direct dependency"),
    ],
)
def test_another_platforms_wheel_must_belong(jobs, tmp_path, options, problem):
    if options:
        make_wheel(jobs, tag=MAC, **options)
    env = {"TFBUILD_OTHER_PLATFORMS": "macos"}
    with package_index(tmp_path / "index") as (url, _):
        run = tfbuild("publish", jobs, "--repository-url", url, env=LOGIN | env, status=1)
    assert problem in run.stderr and not any((tmp_path / "index").iterdir())


@pytest.mark.slow
def test_a_wheel_of_a_platform_that_was_not_asked_for_is_named_and_left_out(jobs, tmp_path):
    wheel = make_wheel(jobs, tag=MAC)
    with package_index(tmp_path / "index") as (url, _):
        run = tfbuild("publish", jobs, "--repository-url", url, "--dry-run", cwd=tmp_path)
    assert wheel.name in run.stderr and wheel.name not in run.stdout


def taking_uploads(status, body=b""):
    """An index that lists nothing, and gives every upload this answer."""

    class Handler(QuietFiles):
        received = []  # noqa: RUF012

        def do_POST(self):
            self.received.append(self.rfile.read(int(self.headers["Content-Length"])))
            answer(self, status, body)

    return Handler


@pytest.mark.slow
def test_the_indexs_own_reason_is_shown(jobs, tmp_path):
    page = b"<html><head><title>400</title></head><body>The name &#x27;demo&#x27; is\ntoo similar.</body></html>"
    with serving(write(tmp_path, {"simple/index.html": ""}), taking_uploads(400, page)) as url:
        env = LOGIN | {"FORCE_COLOR": 1}
        said = tfbuild("publish", jobs, "--repository-url", url, env=env, status=1).stderr
    assert "HTTP 400 Bad Request The name 'demo' is too similar." in said and "TWINE" not in said


@pytest.mark.slow
def test_an_upload_that_the_index_does_not_list_is_an_error(jobs, tmp_path):
    with serving(write(tmp_path, {"simple/index.html": ""}), taking_uploads(200)) as url:
        run = tfbuild("publish", jobs, "--repository-url", url, "--wait=0", env=LOGIN, status=1)
    assert "does not list" in run.stderr


def test_attestations_go_up_with_their_files(tmp_path, monkeypatch):
    """Sigstore is out of reach. The real signer fails on a bad identity, and then another signs."""
    wheel, handler = make_wheel(tmp_path), taking_uploads(200)
    with serving(tmp_path, handler) as url, Cache(default_root()) as cache:
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{url}/no-token")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "made-up")
        uploader = Uploader(UploadIndex(url, "me", "hunter2", url), cache)
        with pytest.raises(Error, match=r"signing failed.*identity"):
            uploader.attest([wheel], installed_signer(cache, Network()))
        signer = (
            "import sys; open(sys.argv[2] + '.publish.attestation', 'w').write('{\"signed\": 1}')"
        )
        uploader.attest([wheel], write(tmp_path, {"pypi_attestations.py": signer}))
        uploader.upload(wheel)
    assert b'[{"signed": 1}]' in handler.received[0]


@pytest.mark.slow
def test_files_that_no_manifest_lists_and_what_was_waived_are_named(built, jobs, tmp_path):
    redo(built, jobs, "--waive=native-cpu")
    stray = make_wheel(jobs, tag="cp311-cp311-manylinux_2_28_i686")
    with package_index(tmp_path / "index") as (url, _):
        run = tfbuild("publish", jobs, "--repository-url", url, "--dry-run", cwd=tmp_path)
    assert f"leaving out {stray}" in run.stderr and "not checked [native-cpu]" in run.stderr
    summary = tfbuild("report", jobs, "-o", tmp_path / "report").stdout
    assert "passed, with 1 finding waived" in summary and "all passed" not in summary
    assert all("[native-cpu" in path.read_text() for path in (tmp_path / "report").iterdir())


@pytest.mark.slow
def test_each_file_that_the_project_plans_is_expected(project, tmp_path):
    theirs = '[tool.cibuildwheel]\nbuild = "cp31[12]-* pp311-manylinux*"\nenable = "pypy"'
    demo = project(settings=f'py = "3.11"\nsdist = true\nother-platforms = "linux"\n{theirs}')
    demo.wheel("--no-sdist")
    make_wheel(demo.output, tag="cp39-abi3-musllinux_1_2_x86_64")
    impostor = make_wheel(demo.output, tag="cp311-cp311-manylinux_2_5_x86_64")

    def publish(status):
        with package_index(tmp_path / f"index{status}") as (url, _):
            return tfbuild(
                "publish",
                demo.output,
                "--repository-url",
                url,
                "--dry-run",
                cwd=tmp_path,
                status=status,
            )

    said = publish(1).stderr
    assert "linux: is missing pp311-manylinux_x86_64;" in said and "the sdist: is missing" in said
    pypy = make_wheel(demo.output, tag="pp311-pypy311_pp73-manylinux2014_x86_64")
    demo.replace("pyproject.toml", "sdist = true", "")
    demo.wheel()
    run = publish(0)
    assert pypy.name in run.stdout and f"leaving out {impostor}" in run.stderr


@pytest.mark.quick
def test_an_index_needs_no_root_page(tmp_path):
    with serving(tmp_path) as url:
        assert UploadIndex(f"{url}/team/", "", "").index() == f"{url}/team/simple/"


@pytest.mark.slow
def test_settings_stand_for_the_flags_that_a_workflow_cannot_pass(jobs, tmp_path):
    with serving(tmp_path, taking_uploads(200)) as url:
        write(
            tmp_path,
            {
                "pyproject.toml": f"[tool.tfbuild]\nrelease-url = '{url}'\ncheck-url = '{url}/listed'\nwait = 0"
            },
        )
        assert "does not list" in tfbuild("publish", jobs, cwd=tmp_path, env=LOGIN, status=1).stderr
        shutil.copytree(jobs / "3.11", tmp_path / "listed/demo")
        assert "already there" in tfbuild("publish", jobs, "--dry-run", cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_musllinux_wheel_is_tfbuilds_own_or_else_has_all_modules(project, tmp_path):
    settings = 'py = "3.11"\nlibc = ["glibc", "musl"]\nother-platforms = "linux"\n'
    demo = project(settings=settings)

    def publish(status):
        with package_index(tmp_path / f"index{status}") as (url, _):
            flags = ("--repository-url", url, "--dry-run")
            return tfbuild("publish", demo.output, *flags, cwd=tmp_path, status=status)

    demo.wheel()
    other = make_wheel(demo.output, tag="cp311-cp311-musllinux_1_1_x86_64")
    assert f"leaving out {other}" in publish(0).stderr
    demo.replace("pyproject.toml", settings, settings + 'library = ["yaml"]')
    demo.wheel()
    assert f"{other.name}: lacks demo, which tfbuild's wheels have" in publish(1).stderr
