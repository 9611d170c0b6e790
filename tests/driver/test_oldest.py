"""A wheel is tried with the oldest Python and the oldest dependencies that it allows."""

import pytest

from support import answers, make_wheel, module, returning

ABI3 = "SUFFIX=.abi3.so; echo cp311-abi3-linux_$(uname -m) > /tmp/tag; module demo.c -DPy_LIMITED_API=0x030b0000"


@pytest.mark.parametrize(
    "arch", ["x86_64", pytest.param("aarch64", marks=[pytest.mark.slow, pytest.mark.long])]
)
def test_an_abi3_wheel_is_compiled_with_the_headers_of_its_oldest_python(project, arch):
    demo = project(ABI3, files={"demo.c": returning("PY_MINOR_VERSION")})
    target = demo.wheel(f"--arch={arch}", answers(11), py="3.14").target
    assert "-cp311-abi3-" in target["wheel"] and target["build"]["headers"] == "3.11"


@pytest.mark.parametrize("line", ["type Number = int", "import annotationlib"])
def test_a_wheel_that_does_not_import_on_its_oldest_python_is_refused(project, line):
    demo = project(f"{ABI3}; echo '{line}' > $OUT/front.py")
    failure = demo.wheel(py="3.14", status=1).target["failure"]
    assert "installs on Python 3.11, but fails to import there" in failure["message"]
    assert 'requires-python = ">=3.14"' in failure["hint"] and demo.wheels() == []


def test_a_module_in_a_wheel_for_any_python_gets_the_tag_of_its_own(project):
    demo = project("SUFFIX=.so; module demo.c; echo py3-none-any > /tmp/tag")
    demo.wheel(answers(42), py="3.11,3.14t")
    assert [wheel.name.split("-")[2:4] for wheel in demo.wheels()] == [
        ["cp311", "cp311"],
        ["cp314", "cp314t"],
    ]
    lying = make_wheel(
        demo.folder,
        {"demo.so": demo.members_of_each()[0]["demo.so"]},
        tag="py3-none-manylinux_2_28_x86_64",
    )
    said = demo.tfbuild("verify", lying, status=1).stdout
    assert "uses Python's C API" in said and "files left" not in said


@pytest.mark.parametrize(("slots", "checks"), [("0", ["gil"]), ("slots", [])])
def test_a_module_that_turns_the_gil_on_is_named(project, slots, checks):
    top = "static PyModuleDef_Slot slots[] = {{Py_mod_gil, Py_MOD_GIL_NOT_USED}, {0}};"
    source = module(top=top).replace("0, methods}", f"0, methods, {slots}}}")
    tests = project(files={"demo.c": source}).wheel(py="3.14t").target["tests"]
    assert [finding["check"] for finding in tests["findings"]] == checks


def test_a_floor_that_is_too_low_is_refused_with_the_one_that_works(project, index):
    for version, code in (("1.0", ""), ("1.1", ""), ("1.2", "api = 1"), ("1.3", "api = 1")):
        index.add("arrays", version, files={"arrays/__init__.py": code, "arrays/api.h": ""})
    demo = project(
        "module demo.c; echo 'from arrays import api' > $OUT/front.py",
        f'index-url = "{index.url}/simple"',
        project='dependencies = ["arrays>=1.1"]',
        requires=["arrays"],
    )
    failure = demo.wheel(status=1).target["failure"]
    assert "allows arrays 1.1, and cannot be imported with that" in failure["message"]
    assert 'require "arrays>=1.2"' in failure["hint"]
    demo.replace("pyproject.toml", "arrays>=1.1", "arrays>=1.2")
    assert demo.wheel().target["tests"]["findings"] == []
