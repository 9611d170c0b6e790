"""Fortran: which projects get it, the build systems that find it, and its cache."""

import shutil

import pytest

from support import (
    CMAKE_PYPROJECT,
    PROJECTS,
    answers,
    auditwheel_glibc,
    new_name,
    returning,
    tfbuild,
    write,
)

pytestmark = pytest.mark.slow

CALLS_FORTRAN = returning("number()", "int number(void);")
NUMBER = """
    integer(4) function number() bind(c)
      {}
    end function
"""
FORMATTED = NUMBER.format('character(2) :: text = "42"; read (text, *) number')
LINK = "module demo.c number.o -lgfortran"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("files", "flag", "languages"),
    [
        ({"meson.build": "project('a', 'c', 'fortran')"}, "--strip", ["fortran"]),
        ({"CMakeLists.txt": "enable_language(Fortran)"}, "--strip", ["fortran"]),
        ({"src/a/solver.F90": ""}, "--strip", ["fortran"]),
        ({}, "--before-all=gfortran -c a.f", ["fortran"]),
        ({"meson.build": "# no Fortran"}, "--strip", []),
        ({"eigen/blas/a.f": "", "tests/a.f90": ""}, "--strip", []),
        ({"a.f90": ""}, "--tool=gfortran", []),
        ({"a.f90": ""}, "--language=none", ["none"]),
    ],
)
def test_the_projects_files_switch_it_on(tmp_path, files, flag, languages):
    folder = write(tmp_path, {"setup.py": ""} | files)
    assert tfbuild("config", "--json", flag, cwd=folder).json["language"] == languages


@pytest.mark.parametrize("arch", ["x86_64", pytest.param("aarch64", marks=pytest.mark.long)])
def test_an_f2py_module_gets_its_runtime_bundled(project, arch):
    demo = project()
    shutil.copytree(PROJECTS / "f2py", demo.folder, dirs_exist_ok=True)
    target = demo.wheel(f"--arch={arch}").target
    assert (target["status"], target["build"]["findings"]) == ("passed", [])
    assert any("libs/libgfortran-" in name for name in demo.members())
    assert "libgfortran5" in demo.components()
    assert auditwheel_glibc(*demo.wheels()) <= (2, 28)


@pytest.mark.long
def test_cmake_finds_it_and_the_locked_wheel_rebuilds(project):
    files = {
        "pyproject.toml": CMAKE_PYPROJECT,
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.24)
            project(demo C Fortran)
            find_package(Python REQUIRED COMPONENTS Development.Module)
            python_add_library(demo MODULE WITH_SOABI demo.c number.f90)
            install(TARGETS demo DESTINATION .)
        """,
        "demo.c": CALLS_FORTRAN,
        "number.f90": FORMATTED,
    }
    demo = project(files=files)
    flags = ("--py=3.11", "--arch=aarch64", "--glibc=2.17")
    demo.tfbuild("lock", *flags)
    assert b"gfortran_impl_linux-aarch64" in demo.files("requirements")["toolchain.lock"]
    demo.tfbuild("wheel", "--locked", *flags, answers(42))
    demo.tfbuild("rebuild", "wheelhouse")


def test_a_static_runtime_is_in_the_sbom(project):
    script = "$FC main.f90 -static-libgfortran -o $OUT/program; module demo.c"
    demo = project(script, files={"main.f90": "print *, 42; end"})
    demo.wheel()
    assert not any("libs/libgfortran" in name for name in demo.members())
    assert any("gfortran" in name for name in demo.components())


def test_objects_serve_each_python_and_follow_their_modules(project):
    script = f"""
        mkdir modules
        $FC -fPIC -Jmodules -c constants.f90
        $FC -fPIC -Imodules -cpp -MD -c number.f90
        grep -q constants.mod number.d
        {LINK}
    """
    constants = "module constants; integer, parameter :: n = 42; end module"
    files = {"constants.f90": constants, "number.f90": NUMBER.format("use constants; number = n")}
    demo = project(script, files=files | {"demo.c": CALLS_FORTRAN}, name=new_name())
    builds = [demo.wheel(answers(42), py=py).target["build"] for py in ("3.11", "3.12")]
    counts = [(each["objects_compiled"], each["objects_reused"]) for each in builds]
    assert counts == [(2, 0), (0, 2)]
    demo.replace("constants.f90", "42", "43")
    demo.wheel(answers(43))


@pytest.mark.parametrize("line", ["include 'value.inc'", '\n#include "value.inc"'])
def test_an_included_file_is_an_input(project, line):
    files = {
        "demo.c": CALLS_FORTRAN,
        "number.F90": NUMBER.format(line),
        "a/value.inc": "number = 1",
    }
    demo = project(f"$FC -fPIC -Ib -Ia -c number.F90; {LINK}", files=files)
    demo.wheel(answers(1))
    assert demo.wheel(answers(1), py="3.12").target["build"]["objects_reused"] == 1
    demo.write({"b/value.inc": "number = 2"})
    demo.wheel(answers(2))


def test_a_static_runtime_that_a_module_cannot_have_is_explained(project):
    script = "$FC -fPIC -shared number.f90 -static-libgfortran"
    failure = project(script, files={"number.f90": FORMATTED}).wheel(status=1).target["failure"]
    assert "remove -static-libgfortran" in failure["hint"]


def test_a_build_that_lacks_it_is_told_how_to_get_it(project):
    failure = project("gfortran -v").wheel("--language=none", status=1).target["failure"]
    assert "--language fortran" in failure["hint"]


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_an_internal_procedure_is_a_callback_without_an_executable_stack(project, arch):
    source = """
        integer function number() bind(c)
          integer :: captured
          integer, external :: apply
          captured = 42
          number = apply(inner)
        contains
          integer function inner()
            inner = captured
          end function
        end function
        integer function apply(callback)
          integer, external :: callback
          apply = callback()
        end function
    """
    files = {"number.f90": source, "demo.c": returning("number()", "int number(void);")}
    demo = project("$FC $FFLAGS -fPIC -c number.f90; module demo.c number.o", files=files)
    assert "-ftrampoline-impl=heap" in demo.wheel(f"--arch={arch}", status=1).stderr
    demo.wheel(f"--arch={arch}", "--environment=FFLAGS=-ftrampoline-impl=heap", answers(42))
