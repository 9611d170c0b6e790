"""Real projects, unchanged. Run by `make corpus`."""

import re
import shutil
import subprocess
import sys

import pytest

from real import CONFIGURED, CORPUS, download, flags, index_files, sdist, unpacked
from support import GIT, REPOSITORY, cibuildwheel_ids, members, pip_install, tfbuild

each_project = pytest.mark.parametrize("name", CORPUS)


@each_project
def test_it_builds_and_passes_its_tests(name, tmp_path):
    matrix = ("--py=3.11,3.14", "--arch=x86_64")  # a project's own table may name more CPUs
    run = tfbuild("wheel", sdist(name), *matrix, "--json", *flags(name), cwd=tmp_path)
    assert [target["tests"]["attempts"] for target in run.json["targets"]] == [1, 1]
    assert len(list(tmp_path.glob("wheelhouse/*.whl"))) == 2
    for wheel in tmp_path.glob("wheelhouse/*.whl"):
        repair = ["repair", "--plat=manylinux_2_28_x86_64", "--patcher=none", "-w", tmp_path, wheel]
        subprocess.run([sys.executable, "-m", "auditwheel", *repair], check=True)


@pytest.fixture(scope="module")
def cold_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder)


@each_project
def test_both_architectures_rebuild_to_the_same_bytes_elsewhere(name, tmp_path, cold_cache, capsys):
    first, second = unpacked(name, tmp_path / "a"), unpacked(name, tmp_path / "thé other one")
    both = "--arch=x86_64,aarch64"
    tfbuild("lock", "--py=3.11", both, *flags(name), cwd=first)
    shutil.copytree(first / "requirements", second / "requirements", dirs_exist_ok=True)
    command = ("wheel", "--py=3.11", "--locked", "--no-cache", "--json", *flags(name))
    built = [
        tfbuild(*command, f"--arch={arch}", cwd=first).target for arch in ("x86_64", "aarch64")
    ]
    assert [target["tests"]["execution"] for target in built] == ["native", "emulated"]
    native, cross = (
        sum(s["seconds"] for s in target["stages"] if s["name"] != "test") for target in built
    )
    with capsys.disabled():
        print(f"x86_64 {native:.1f} s, aarch64 {cross:.1f} s, ratio {cross / native:.2f}", end=" ")
    elsewhere = {"TFBUILD_CACHE_DIR": cold_cache, "TZ": "Asia/Tokyo", "LC_ALL": "C"}
    again = tfbuild(*command, both, "--no-test", cwd=second, env=elsewhere, umask=0o077).json[
        "targets"
    ]
    assert [target["sha256"] for target in again] == [target["sha256"] for target in built]


@pytest.mark.parametrize("name", [*CORPUS, "numpy", "pillow"])
def test_its_published_wheels_raise_no_false_alarm(name, tmp_path):
    version = f"-{CORPUS[name]['version']}-" if name in CORPUS else ""
    wheels = []
    for arch in ("x86_64", "aarch64"):
        files = [
            f
            for f in index_files(name)
            if version in f[0] and "manylinux" in f[0] and f[0].endswith(f"{arch}.whl")
        ]
        wheels += [
            download(*[f for f in files if abi in f[0]][-1])
            for abi in ("-cp311-cp311-", "-cp314-cp314-")
        ]
    report = tfbuild("verify", "--json", *wheels, cwd=tmp_path).json
    assert [entry["ok"] for entry in report["wheels"]] == [True] * 4


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_tfbuild_works_when_installed_outside_the_checkout(origin, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run([*GIT, "clone", "-q", REPOSITORY, clone], check=True)
    requirement = f"git+{clone.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, clone], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    program = [pip_install(tmp_path / "venv", requirement).with_name("tfbuild")]
    shutil.rmtree(clone)
    for name in ("markupsafe", "kiwisolver"):
        command = ("wheel", sdist(name), "--py=3.11,3.14", "--no-cache", "--json", *flags(name))
        targets = tfbuild(*command, program=program, cwd=tmp_path).json["targets"]
        assert all(target["tests"]["cases"]["passed"] > 10 for target in targets)


def test_an_extension_calls_pyarrows_own_libarrow(project):
    source = """
        #include <Python.h>
        #include <arrow/api.h>
        static PyObject *answer(PyObject *, PyObject *) {
          arrow::Int64Builder builder;
          if (!builder.AppendValues({20, 22}).ok()) return nullptr;
          return PyUnicode_FromString(builder.Finish().ValueOrDie()->type()->ToString().c_str());
        }
        static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, ""}, {}};
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "demo", "", 0, methods};
        PyMODINIT_FUNC PyInit_demo() { return PyModuleDef_Init(&definition); }
    """
    script = """
        arrow=$(python -c 'import pyarrow; print(pyarrow.get_library_dirs()[0])')
        CC=g++ module demo.cpp -std=c++20 -I$arrow/include $arrow/libarrow.so.*
    """
    demo = project(
        script,
        'supplied-by = ["pyarrow"]',
        {"demo.cpp": source},
        project='dependencies = ["pyarrow"]',
        requires=["pyarrow"],
    )
    check = "--test-command=python -c 'import demo; assert demo.answer() == \"int64\"'"
    run = demo.wheel("--arch=x86_64,aarch64", check)
    assert [target["build"]["bundled"] for target in run.json["targets"]] == [[], []]


@each_project
def test_its_cibuildwheel_table_selects_the_same_targets(name, tmp_path):
    folder = unpacked(name, tmp_path / "source")
    ours = sorted(tfbuild("wheel", "--dry-run", "--json", cwd=folder).ids)
    # cibuildwheel 4 builds this group by default, and refuses a table that still names it.
    for path in folder.glob("pyproject.toml"):
        path.write_text(re.sub(r'"cpython-freethreading",?', "", path.read_text()))
    assert ours == cibuildwheel_ids(folder)


@pytest.mark.parametrize("name", ["kiwisolver", "contourpy", "markupsafe", *CONFIGURED])
def test_it_runs_its_own_configured_tests_with_no_flag_but_py(name, tmp_path):
    targets = tfbuild("wheel", sdist(name), "--py=3.12", "--json", cwd=tmp_path).json["targets"]
    assert {target["status"] for target in targets} == {"passed"}
    assert all(
        target["tests"]["attempts"] == bool(target["settings"]["test-command"])
        for target in targets
    )


@pytest.mark.parametrize("name", CONFIGURED)
def test_its_wheel_has_the_published_ones_modules(name, tmp_path):
    flags = ("--py=3.12", "--arch=x86_64", "--no-test", "--json")
    ours = (
        tmp_path
        / "wheelhouse"
        / tfbuild("wheel", sdist(name), *flags, cwd=tmp_path).target["wheel"]
    )
    release = (file for file in index_files(name) if f"-{CONFIGURED[name]['version']}-" in file[0])
    wheels = [file for file in release if re.search(r"-(cp312|abi3)-manylinux.*x86_64", file[0])]

    def modules(wheel):
        files = (each for each in members(wheel) if each.endswith((".py", ".so")))
        return {each.partition(".")[0] + each[-3:] for each in files if ".libs/" not in each}

    assert modules(ours) == modules(download(*wheels[0]))
