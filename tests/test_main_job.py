"""tfkernels, built as the README says."""

import subprocess
import sys

from support import REPOSITORY, pip_install, tfbuild
from tfbuild.platforms import PYTHONS


def test_plain_pip_installs_the_wheel_and_it_computes_on_the_host(tmp_path):
    target = tfbuild("wheel", "--py=3.11", "--json", "-o", tmp_path, cwd=REPOSITORY).target
    assert target["wheel"] == "tfkernels-0.1.0-cp311-cp311-manylinux_2_28_x86_64.whl"
    assert target["tests"]["cases"]["passed"] > 0
    assert (
        "passed"
        in tfbuild("test", tmp_path / target["wheel"], "-o", tmp_path, cwd=REPOSITORY).stdout
    )
    host = "{}.{}".format(*sys.version_info)
    wheel = tfbuild("wheel", "--py", host, "--json", "-o", tmp_path, cwd=REPOSITORY).target["wheel"]
    python = pip_install(tmp_path / "venv", tmp_path / wheel)
    code = "import numpy, tfkernels; a = numpy.full((2, 3), 2, 'f4'); print(tfkernels.matmul(a, a.T)[0, 0])"
    assert subprocess.check_output([python, "-c", code], text=True) == "12.0\n"


def test_every_python_builds_and_imports(project):
    run = project().tfbuild(
        "wheel", "--json", "--test-command=python -c 'import demo, ssl, sqlite3, ctypes'"
    )
    assert [
        target["python"] for target in run.json["targets"] if target["status"] == "passed"
    ] == list(PYTHONS)


def test_the_host_needs_no_program_but_python(project):
    demo = project("git describe --tags > /tmp/version; module demo.c")
    demo.commit()
    demo.git("tag", "2.5")
    assert demo.wheel(env={"PATH": "/nonexistent"}).target["wheel"].startswith("demo-2.5-")
