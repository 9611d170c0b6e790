"""An sdist is delivered only if it builds the project's wheel."""

import tarfile

import pytest

from support import returning, write
from tfbuild.errors import Error
from tfbuild.steps.sdist.contents import add_license_files

SETUP = "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('demo', ['demo.c'])], {})"


@pytest.fixture
def with_setuptools(project):
    def make(arguments, files):
        demo = project(
            files={"setup.py": SETUP.format(arguments), **files}, requires=["setuptools"]
        )
        demo.replace(
            "pyproject.toml", '"shell_backend"\nbackend-path = ["."]', '"setuptools.build_meta"'
        )
        return demo

    return make


def test_one_that_lacks_a_header_is_refused(with_setuptools):
    files = {"demo.c": returning("X", '#include "inc/x.h"'), "inc/x.h": "#define X 1"}
    demo = with_setuptools("py_modules=[]", files)
    assert "inc/x.h" in demo.wheel("--sdist", status=1).stderr
    assert list(demo.output.glob("*.tar.gz")) == []
    demo.write({"MANIFEST.in": "include inc/x.h"})
    assert demo.wheel("--sdist").json["sdist"]
    assert "build from the sdist" not in demo.wheel("--sdist").stderr


def test_a_header_that_git_tracks_is_added(with_setuptools):
    files = {"demo.c": returning("X", '#include "inc/x.h"'), "inc/x.h": '#include "../y.h"'}
    demo = with_setuptools("py_modules=[]", files | {"y.h": "#define X 1", "unused.h": ""})
    demo.commit()
    run = demo.wheel("--sdist")
    with tarfile.open(demo.output / run.json["sdist"]["file"]) as sdist:
        assert [name for name in sdist.getnames() if name.endswith(".h")] == [
            "demo-1.0/inc/x.h",
            "demo-1.0/y.h",
        ]
    assert "added inc/x.h, y.h to the sdist" in run.stderr


def test_one_whose_wheel_lacks_a_file_is_refused_unless_waived(with_setuptools):
    demo = with_setuptools(
        "py_modules=['extra']", {"extra.py": "", "MANIFEST.in": "exclude extra.py"}
    )
    assert "lacks extra.py" in demo.wheel("--sdist", status=1).stderr
    assert demo.wheel("--sdist", "--waive=sdist").json["sdist"]


def test_a_nightly_keeps_the_package_that_the_backend_found_by_name(project):
    cmake = """
        cmake_minimum_required(VERSION 3.26)
        project(demo C)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        python_add_library(demo MODULE demo.c WITH_SOABI)
        install(TARGETS demo DESTINATION pkg)
    """
    files = {"CMakeLists.txt": cmake, "src/pkg/__init__.py": ""}
    demo = project(files=files, name="pkg", requires=["scikit-build-core"])
    demo.replace(
        "pyproject.toml", '"shell_backend"\nbackend-path = ["."]', '"scikit_build_core.build"'
    )
    assert demo.wheel("--sdist", "--nightly").json["sdist"]["file"].startswith("pkg_nightly-")


@pytest.mark.quick
def test_a_licence_file_that_the_backend_left_out_is_added(tmp_path):
    metadata = "Metadata-Version: 2.4\nLicense-File: legal/TERMS\n"
    tree = write(tmp_path / "tree", {"PKG-INFO": metadata})
    source = write(tmp_path / "source", {"other": ""})
    with pytest.raises(Error, match="lacks legal/TERMS"):
        add_license_files(tree, source, ".")
    (source / "legal").symlink_to(write(tmp_path / "host", {"TERMS": "private"}))
    with pytest.raises(Error, match="lacks legal/TERMS"):
        add_license_files(tree, source, ".")
    (source / "legal").unlink()
    add_license_files(tree, write(source, {"legal/TERMS": "terms"}), ".")
    assert (tree / "legal/TERMS").read_text() == "terms"


@pytest.mark.slow
def test_locks_and_workflows_stay_out_unless_the_project_names_them(with_setuptools):
    demo = with_setuptools("py_modules=[]", {"MANIFEST.in": "global-include *.lock *.yml"})
    demo.write({".github/workflows/own.yml": ""})
    demo.tfbuild("lock", "--py=3.11")
    demo.tfbuild("generate", "workflows", "--py=3.11")

    def shipped():
        with tarfile.open(demo.output / demo.wheel("--sdist").json["sdist"]["file"]) as sdist:
            return {
                name.rpartition("/")[2]
                for name in sdist.getnames()
                if name.endswith((".lock", ".yml"))
            }

    assert shipped() == {"own.yml"}
    demo.write({"MANIFEST.in": "graft requirements"})
    assert shipped() == {"toolchain.lock"}
