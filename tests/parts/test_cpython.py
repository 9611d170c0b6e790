"""The pinned Pythons, and how little the host needs."""

import pytest

from tfbuild.platforms import PYTHONS


@pytest.mark.slow
def test_every_python_builds_and_imports(project):
    run = project().tfbuild(
        "wheel", "--json", "--test-command=python -c 'import demo, ssl, sqlite3, ctypes'"
    )
    assert [
        target["python"] for target in run.json["targets"] if target["status"] == "passed"
    ] == list(PYTHONS)


@pytest.mark.slow
def test_temporary_names_are_the_same_in_every_build_on_every_python(project):
    """This needs a private name of tempfile, so it also shows that each Python still has that."""
    demo = project()
    check = "import os, tempfile\nassert os.path.basename(tempfile.mkdtemp()) == 'tmp00000000'\n"
    demo.write({"shell_backend.py": (demo.folder / "shell_backend.py").read_text() + check})
    targets = demo.tfbuild("wheel", "--json", "--no-test").json["targets"]
    assert [target["status"] for target in targets] == ["built"] * len(PYTHONS)


def test_the_host_needs_no_program_but_python(project):
    demo = project("git describe --tags > /tmp/version; module demo.c")
    demo.commit()
    demo.git("tag", "2.5")
    assert demo.wheel(env={"PATH": "/nonexistent"}).target["wheel"].startswith("demo-2.5-")
