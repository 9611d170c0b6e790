"""The same inputs give the same bytes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import REPOSITORY, TFBUILD, tfbuild

CHANCY = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
    "setup.py": """
        import glob, tempfile
        from setuptools import Extension, setup
        scratch = tempfile.mkdtemp()
        with open(f"{scratch}/made.c", "w") as file:
            file.write('const char *made = __FILE__ __DATE__ __TIME__;')
        sources = glob.glob("*.c") + [f"{scratch}/made.c"]
        setup(name="demo", version="1", py_modules=[], ext_modules=[Extension("demo", sources, extra_compile_args=["-g", "-flto"])])
    """,
} | {
    f"{name}.c": f"const char *{name}(void) {{ return __FILE__ __TIMESTAMP__; }}"
    for name in "abcdef"
}


def test_nothing_about_the_machine_reaches_the_wheel(project, tmp_path):
    demo = project(files=CHANCY)
    expected = demo.wheel("--no-strip", "-j1").target["sha256"]
    other = tmp_path / "dossier à l'écart"
    other.mkdir()
    for path in sorted(demo.folder.glob("*.*"), reverse=True):
        (other / path.name).write_bytes(path.read_bytes())
        (other / path.name).chmod(0o600)
        os.utime(other / path.name, (12345, 12345))
    env = {"TZ": "Pacific/Chatham", "LC_ALL": "C", "USER": "other", "PYTHONHASHSEED": 7}
    command = ("wheel", other, "--py=3.11", "--no-strip", "--json", "-j4", "--no-cache")
    assert tfbuild(*command, cwd=tmp_path, env=env, umask=0o077).target["sha256"] == expected
    assert (
        tfbuild(*command, cwd=tmp_path, env={"SOURCE_DATE_EPOCH": 1700000000}).target["sha256"]
        != expected
    )


@pytest.fixture
def open_folder():
    """One that any user can reach, as pytest's own are private."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def as_ordinary_user(folder):
    """How to start tfbuild without root. Root's own Python may be out of that user's reach."""
    if os.getuid() != 0:
        return TFBUILD, {}
    python = Path(
        shutil.copytree(
            sys.base_prefix,
            folder / "python",
            symlinks=True,
            ignore=shutil.ignore_patterns("site-packages", "test", "*.a"),
        )
    )
    subprocess.run(["cp", "-a", sys.prefix, folder / "venv"], check=True)
    site = next(folder.glob("venv/lib/*/site-packages"))
    shutil.copytree(REPOSITORY / "tfbuild", site / "tfbuild")
    return [python / "bin/python3", "-m", "tfbuild"], {
        "PYTHONPATH": site,
        "LD_LIBRARY_PATH": python / "lib",
        "PATH": f"{folder}/venv/bin:/usr/bin:/bin",
    }


@pytest.mark.slow
@pytest.mark.long
def test_an_ordinary_user_with_a_cold_cache_gets_the_same_tfkernels(tmp_path, open_folder):
    expected = tfbuild("wheel", "--py=3.11", "--json", "-o", tmp_path, cwd=REPOSITORY).target[
        "sha256"
    ]
    copy = open_folder / "thé project"
    for name in ("src", "requirements"):
        shutil.copytree(
            REPOSITORY / name, copy / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(REPOSITORY / "pyproject.toml", copy)
    program, env = as_ordinary_user(open_folder)
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    env |= {"HOME": open_folder, "TFBUILD_CACHE_DIR": open_folder / "a cold cache"}
    run = tfbuild(
        "wheel",
        copy,
        "--py=3.11",
        "--locked",
        "--json",
        cwd=open_folder,
        program=program,
        env=env,
        **user,
    )
    assert (run.target["status"], run.target["sha256"]) == ("passed", expected)
