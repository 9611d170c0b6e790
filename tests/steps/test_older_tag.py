"""A wheel gets the tag of glibc 2.17 too, if that is true of it."""

import pytest

from support import auditwheel_glibc, module, on_both_cpus, returning

BOTH = "manylinux_2_17_{0}.manylinux_2_28_{0}.whl"
ONLY_NEW = "-manylinux_2_28_x86_64.whl"
NEWER_SYMBOL = returning("getrandom(0, 0, 0)", "#include <sys/random.h>")


def with_init(statement, top=""):
    return module(top=top).replace(
        "{ return PyModuleDef_Init", f"{{ {statement} return PyModuleDef_Init"
    )


@on_both_cpus
def test_a_plain_module_gets_both_tags(project, arch):
    demo = project()
    target = demo.wheel("--arch", arch).target
    assert target["wheel"].endswith(BOTH.format(arch)) and target["glibc"] == "2.28"
    tags = demo.members()["demo-1.0.dist-info/WHEEL"].decode()
    assert f"cp311-manylinux_2_17_{arch}\n" in tags and f"cp311-manylinux_2_28_{arch}\n" in tags
    demo.tfbuild("verify", *demo.wheels())
    assert auditwheel_glibc(*demo.wheels()) <= (2, 17)


@pytest.mark.long
def test_an_arm64_module_built_for_the_newest_glibc_can_get_it_too(project):
    target = project().wheel("--arch=aarch64", "--glibc=2.34", "--older-tag").target
    assert target["wheel"].endswith("manylinux_2_17_aarch64.manylinux_2_34_aarch64.whl")


def test_a_set_glibc_is_the_only_tag_and_the_other_wheel_is_set_aside(project):
    demo = project()
    demo.wheel()
    assert demo.wheel("--glibc=2.28").target["wheel"].endswith(ONLY_NEW)
    assert len(demo.wheels()) == 1


def test_a_newer_symbol_keeps_the_tag_away(project):
    run = project(files={"demo.c": NEWER_SYMBOL}).wheel("-v")
    assert run.target["wheel"].endswith(ONLY_NEW) and "getrandom@GLIBC_2.25" in run.stderr


def test_a_module_that_does_not_import_there_keeps_the_tag_away(project):
    refuse = 'if (!dlsym(RTLD_DEFAULT, "getrandom")) return PyErr_Format(PyExc_ImportError, "old");'
    demo = project(files={"demo.c": with_init(refuse, "#include <dlfcn.h>")})
    assert demo.wheel().target["wheel"].endswith(ONLY_NEW)


def test_a_dependency_that_the_bare_root_lacks_is_no_obstacle(project):
    needs_six = with_init('if (!PyImport_ImportModule("six")) return NULL;')
    demo = project(files={"demo.c": needs_six}, project='dependencies = ["six"]')
    assert demo.wheel().target["wheel"].endswith(BOTH.format("x86_64"))


@pytest.mark.slow
def test_it_is_tested_again_with_its_locks_and_on_the_older_glibc_if_asked(project):
    demo = project(settings='py = "3.11"')
    demo.tfbuild("lock")
    demo.wheel()
    retest = ("test", "--json", "-o", "tested", *demo.wheels())
    assert demo.tfbuild(*retest, "--locked").target["glibc"] == "2.28"
    assert demo.tfbuild(*retest, env={"TFBUILD_GLIBC": "2.17"}).target["glibc"] == "2.17"
