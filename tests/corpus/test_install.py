"""The workflows' own installation of tfbuild. Run by `make corpus`."""

import subprocess
import sys
from pathlib import Path

import yaml

from support import REPOSITORY, environment, tfbuild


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
