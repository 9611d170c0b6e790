"""Installing tfbuild, as the workflows and as users do. Run by `make corpus`."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import real
from support import REPOSITORY, environment, make, tfbuild


def test_the_install_step_takes_only_pinned_packages(tmp_path):
    jobs = yaml.safe_load((REPOSITORY / "workflows/tfbuild-release.yml").read_text())["jobs"]
    (step,) = (each for each in jobs["publish"]["steps"] if each.get("name") == "Install tfbuild")
    files = dict.fromkeys(("GITHUB_PATH", "GITHUB_ENV"), tmp_path / "file")
    env = environment(
        **step["env"], **files, RUNNER_TEMP=tmp_path, PIP_NO_COMPILE=1, PYTHONPATH=None
    )
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    # uv downloads its Python from GitHub, where the tests reach only package indexes.
    script = step["run"].replace("--managed-python --python 3.12", f"--python {sys.executable}")
    subprocess.run(["bash", "-ec", script], cwd=REPOSITORY, env=env, check=True)
    subprocess.run([tmp_path / "tfbuild/bin/pip", "check"], env=env, check=True)
    tfbuild("publish", "--help", program=[tmp_path / "tfbuild/bin/tfbuild"])


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_the_installed_package_builds_a_real_project(tmp_path, form):
    source = f"git+{REPOSITORY.as_uri()}"
    if form != "git":
        make("package", f"DIST={tmp_path}")
        (source,) = tmp_path.glob("*.whl" if form == "wheel" else "*.tar.gz")
    uv = Path(sys.executable).with_name("uv")
    env = environment(PYTHONPATH=None)
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "-p", tmp_path / "venv", source], env=env, check=True
    )
    project = real.unpacked("markupsafe", tmp_path / "project")
    words = (
        "wheel",
        "--py=3.12",
        "--no-cibuildwheel",
        "--no-cache",
        "--json",
        *real.flags("markupsafe"),
    )
    program = [tmp_path / "venv/bin/tfbuild"]
    run = tfbuild(*words, program=program, cwd=project, env={"PYTHONPATH": None})
    assert run.target["tests"]["cases"]["passed"] > 50
