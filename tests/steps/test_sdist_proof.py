"""An sdist is delivered only if it builds the project's wheel."""

import pytest

from support import returning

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
