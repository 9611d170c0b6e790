"""The nightly workflow, played step by step."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from servers import LOGIN, package_index
from support import environment, pip_install, tfbuild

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


@pytest.mark.slow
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


def test_a_nightly_that_looks_up_its_old_name_gets_a_warning(project):
    run = setuptools_project(project, "").wheel("--nightly")
    assert "about.py looks up demo" in run.stderr
