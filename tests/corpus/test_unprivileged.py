"""Real projects in a container with no privilege, from an empty cache. Run by `make corpus`."""

import shutil
import subprocess

import pytest

from real import flags, unpacked
from servers import can_start_docker
from support import answers, returning, tfbuild
from unprivileged import unprivileged_runner


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    if not (can_start_docker() and shutil.which("mmdebstrap")):
        pytest.skip("this needs root, and Debian's docker.io and mmdebstrap")
    folder = tmp_path_factory.mktemp("runner")
    with unprivileged_runner(folder) as runner:
        yield runner
    shutil.rmtree(folder)


def assert_the_sandboxs_bytes(runner, source, outside, *options):
    command = ("wheel", "--py=3.12", "--json", *options)
    sandbox = tfbuild(*command, "--executor=sandbox", "-o", outside / "wheels", cwd=source)
    inside = tfbuild(*command, program=runner.tfbuild(runner.give(source)))
    assert inside.json["executor"] == "proot"
    assert inside.target["tests"]["attempts"] == 1
    assert inside.target["sha256"] == sandbox.target["sha256"]


def test_it_has_debians_python_and_no_compiler(runner):
    script = "python3 -V; command -v cc gcc docker; unshare -U true 2>/dev/null || echo denied"
    said = subprocess.check_output(runner.command("/", "sh", "-c", script), text=True)
    assert said == "Python 3.11.2\ndenied\n"


def test_tfkernels(runner, tmp_path):
    source = shutil.copytree(runner.folder / "tfbuild", runner.folder / "tfkernels")
    assert_the_sandboxs_bytes(runner, source, tmp_path)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("markupsafe", "--arch=aarch64"),
        ("bcrypt", "--arch=x86_64"),
        ("msgpack", "--libc=musl"),
        ("brotli", "--arch=x86_64"),
    ],
)
def test_a_real_project(runner, name, option, tmp_path):
    source = unpacked(name, runner.folder / name / "source")
    runner.give(source.parent)
    assert_the_sandboxs_bytes(runner, source, tmp_path, "--no-cibuildwheel", option, *flags(name))


def test_a_recorded_download(runner, project, site, tmp_path):
    site.put("a.h", "#define A 42")
    script = f"curl -fsO {site.http}/a.h; module demo.c"
    demo = project(script, 'py = "3.12"', {"demo.c": returning("A", '#include "a.h"')})
    source = runner.give(shutil.copytree(demo.folder, runner.folder / "download"))
    tfbuild("lock", "--record", program=runner.tfbuild(source))
    assert "a.h" in next(source.rglob("downloads.lock")).read_text()
    assert_the_sandboxs_bytes(runner, source, tmp_path, answers(42))
