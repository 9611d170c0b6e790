"""`tfbuild init`."""

import tomllib

import pytest

from support import Project, tfbuild, write
from tfbuild.migrate.init import save

pytestmark = pytest.mark.xdist_group("init")  # its tests share a build


@pytest.fixture(scope="module")
def initialized(tmp_path_factory):
    """A project after `init`, and what that printed."""
    files = {"tests/test_it.py": "import demo\ndef test_it(): assert demo.answer() == 42"}
    demo = Project(tmp_path_factory.mktemp("init"), files=files)
    demo.replace("pyproject.toml", "[tool.tfbuild]\n\n", "")
    demo.commit()
    return demo, demo.tfbuild("init", "--py=3.11", "--environment=A=b").stdout


def test_init_writes_locks_and_current_generated_files(initialized):
    demo, _ = initialized
    assert {"toolchain.lock", "x86_64.Dockerfile", "tfbuild-nightly.yml"} <= demo.files(".").keys()
    demo.tfbuild("generate", "--check")


def test_init_changes_nothing_the_second_time(initialized):
    demo, said = initialized
    before = demo.files(".")
    assert demo.tfbuild("init").stdout == said.splitlines(keepends=True)[-1]
    assert demo.files(".") == before


def test_inits_next_command_builds_and_runs_the_tests(initialized):
    demo, said = initialized
    assert "1 passed" in demo.tfbuild(*said.split("next: tfbuild ")[1].split(), "--locked").stdout


@pytest.mark.quick
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_init_appends_with_the_files_own_mark_and_line_ends(tmp_path, mark, newline):
    old = f"{mark}[project]{newline}# the  énd"
    path = write(tmp_path, {"pyproject.toml": old.encode()}) / "pyproject.toml"
    save(path, {"py": ["3.11"]})
    added = '\n\n[tool.tfbuild]\npy = ["3.11"]\n'.replace("\n", newline)
    assert path.read_bytes() == (old + added).encode()


def test_init_finds_setup_pys_test_extra_and_tests_inside_the_package(tmp_path):
    setup = "import setuptools; setuptools.setup(name='pkg', packages=['pkg'], extras_require={'tests': ['six']})"
    write(tmp_path, {"setup.py": setup, "pkg/test_it.py": ""})
    tfbuild("init", "--py=3.11", cwd=tmp_path)
    table = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["tfbuild"]
    assert (table["test-extras"], table["test-command"]) == (
        ["tests"],
        "python -m pytest --pyargs pkg",
    )
    assert "six==" in (tmp_path / "requirements/requirements_lock_3_11.txt").read_text()
