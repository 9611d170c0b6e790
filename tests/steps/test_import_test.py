"""Each of a wheel's modules must load."""

import zipfile

import pytest

from support import answers, make_wheel, members, module, tfbuild


def importing(statement):
    return module().replace(
        "return PyModuleDef_Init", f"if (!({statement})) return 0; return PyModuleDef_Init"
    )


IN_PACKAGE = "mkdir -p $OUT/pkg/sub; touch $OUT/pkg/__init__.py; OUT=$OUT/pkg/sub module demo.c"


@pytest.mark.parametrize(
    "statement", ['PyImport_ImportModule("absent.inner")', 'PyCapsule_Import("absent.api", 0)']
)
def test_a_module_that_lacks_a_package_is_optional_only_beside_one_that_works(project, statement):
    demo = project(
        IN_PACKAGE, files={"demo.c": importing(statement), "main.c": module(name="main")}
    )
    message = "pkg.sub.demo cannot be imported without absent"
    assert message in demo.wheel(status=1).target["failure"]["message"]
    demo.write({"build.sh": f"{IN_PACKAGE}; OUT=$OUT/pkg module main.c"})
    for _ in ("tested", "cached"):
        assert message in demo.wheel().stderr


def test_test_requires_hides_no_undeclared_dependency(project, index):
    index.add("helper")
    demo = project(
        settings=f'index-url = "{index.url}/simple"\ntest-requires = "helper"',
        files={"demo.c": importing('PyImport_ImportModule("helper")')},
    )
    hint = demo.wheel(status=1).target["failure"]["hint"]
    assert "helper to the project's dependencies" in hint and "test-requires" not in hint
    assert "waived import" in demo.wheel("--waive=import", answers(42)).stderr
    demo.replace("pyproject.toml", "[tool", 'dependencies = ["helper"]\n[tool')
    assert demo.wheel().target["tests"]["findings"] == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"shop/__init__.py": "from os import price"}, "import shop: failed"),
        ({"space/shop/__init__.py": "import absent"}, "space.shop cannot be imported without"),
        (
            {
                "shop.py": "",
                "demo-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = shop:main",
            },
            "import shop:main: failed",
        ),
        ({"shop.py": "", "tests/__init__.py": "import absent", "setup.py": "exit(1)"}, ""),
    ],
)
def test_packages_and_commands_are_imported_too(tmp_path, files, cause):
    wheel = make_wheel(tmp_path, files, tag="cp311-cp311-manylinux_2_28_x86_64")
    assert cause in tfbuild("test", wheel, cwd=tmp_path, status=bool(cause)).stderr


def test_a_numpy_1_build_is_told_to_build_against_numpy_2(project):
    source = importing("_import_array() == 0").replace(
        "\n", "\n#include <numpy/arrayobject.h>\n", 1
    )
    script = "module demo.c -I$(python -c 'import numpy; print(numpy.get_include())')"
    table = 'dependencies = ["numpy>=1.26.4"]'
    demo = project(script, files={"demo.c": source}, project=table, requires=["numpy<2"])
    hint = demo.wheel(status=1).target["failure"]["hint"]
    assert "numpy>=2 in build-system.requires" in hint and "skip-import" not in hint
    demo.replace("pyproject.toml", "numpy<2", "numpy>=2")
    demo.wheel(answers(42))


@pytest.mark.parametrize("name", ["pkg.helper", "os.absent"])
def test_a_module_that_lacks_part_of_a_package_that_is_there_fails(project, name):
    demo = project(IN_PACKAGE, files={"demo.c": importing(f'PyImport_ImportModule("{name}")')})
    assert f"No module named '{name}'" in demo.wheel(status=1).stderr


@pytest.mark.parametrize(("name", "status"), [("answer", 0), ("absent", 1)])
def test_a_module_in_a_cycle_of_imports_is_reached_from_the_other_side(project, name, status):
    script = f"{IN_PACKAGE}; echo 'from pkg.sub.demo import {name}' > $OUT/pkg/front.py"
    source = module(top="static int is_loading;").replace(
        "return PyModuleDef_Init",
        """if (is_loading++) return PyErr_Format(PyExc_ImportError, "not ready");
        if (!PyImport_ImportModule("pkg.front")) return 0;
        return PyModuleDef_Init""",
    )
    run = project(script, files={"demo.c": source}).wheel(status=status)
    assert ("skip-import" in run.stderr) == bool(status)


def test_a_subpackage_may_lack_what_an_extra_declares(project):
    script = f"""{IN_PACKAGE}; echo import absent > $OUT/pkg/sub/__init__.py; echo 'absent;extra=="more"' > /tmp/requires"""
    assert "cannot be imported without absent" in project(script).wheel().stderr


@pytest.mark.parametrize(
    ("name", "size"), [(None, 900), (None, 2), ("demo.so", 900), ("demo.so", 0)]
)
def test_a_module_that_is_cut_short_fails_the_test(project, tmp_path, name, size):
    demo = project()
    demo.wheel("--no-test")
    ((member, data),) = (
        pair for pair in members(demo.wheels()[0]).items() if pair[0].endswith(".so")
    )
    cut = make_wheel(
        tmp_path, {name or member: data[:size]}, tag="cp311-cp311-manylinux_2_28_x86_64"
    )
    assert (name or member) in tfbuild("test", cut, cwd=tmp_path, status=1).stderr


def test_a_file_that_changed_since_the_wheel_was_made_fails_the_test(tmp_path):
    wheel = make_wheel(tmp_path, tag="cp311-cp311-manylinux_2_28_x86_64")
    changed = members(wheel) | {"demo.py": b""}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in changed.items():
            archive.writestr(name, data)
    assert "demo.py differs" in tfbuild("test", wheel, cwd=tmp_path, status=1).stderr


NEEDY_PACKAGE = "mkdir -p $OUT/pkg/$SUB; echo import absent > $OUT/pkg/$SUB/__init__.py; OUT=$OUT/pkg/$SUB module demo.c"


def test_a_module_in_a_shipped_test_package_need_only_load(project):
    target = project(NEEDY_PACKAGE).wheel("--action_env=SUB=tests").target
    assert target["tests"]["modules"] == ["pkg.tests.demo"]


def test_a_module_whose_own_package_cannot_be_imported_fails(project):
    run = project(NEEDY_PACKAGE).wheel("--action_env=SUB=core", status=1)
    assert "pkg.core cannot be imported without absent" in run.stderr


def test_a_module_that_skip_import_names_is_not_imported(project):
    target = (
        project(NEEDY_PACKAGE).wheel("--action_env=SUB=core", "--skip-import=pkg.core.*").target
    )
    assert target["tests"]["modules"] == []


def test_a_module_is_not_imported_if_before_import_fails(project):
    assert "ImportError" in project().wheel("--before-import=from os import x", status=1).stderr


def test_flush_to_zero_fails_the_import_test(project):
    run = project("module demo.c -ffast-math -mdaz-ftz").wheel(status=1)
    assert "importing demo turns on flush-to-zero" in run.stderr


def test_flush_to_zero_can_be_waived(project):
    target = project("module demo.c -ffast-math -mdaz-ftz").wheel("--waive=flush-to-zero").target
    assert target["tests"]["findings"][0]["severity"] == "waived"
