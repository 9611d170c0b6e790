"""One abi3 wheel serves several Pythons."""

import pytest

from support import answers

ABI3 = """
if python -c 'import sys; exit(sys.abiflags == "t")'; then
  SUFFIX=.abi3.so; echo cp311-abi3-linux_x86_64 > /tmp/tag; limited=-DPy_LIMITED_API=0x030b0000
fi
module demo.c $limited
"""


@pytest.mark.parametrize("announced", ["# abi3", ""])
def test_an_abi3_wheel_serves_each_python_but_the_free_threaded(project, announced):
    demo = project(ABI3, announced)
    run = demo.wheel(answers(42), py="3.11,3.14,3.14t")
    assert [wheel.name.split("-")[2:4] for wheel in demo.wheels()] == [
        ["cp311", "abi3"],
        ["cp314", "cp314t"],
    ]
    assert [target["shares"] for target in run.json["targets"]] == [None, run.ids[0], None]
    assert all(target["tests"]["attempts"] == 1 for target in run.json["targets"])
    assert not announced or run.stderr.count(": build\n") == 2


def test_an_abi3_wheel_that_fails_on_one_python_is_withheld(project):
    demo = project(ABI3, "# abi3")
    assert (
        "withheld"
        in demo.wheel("--test-command=python -V | grep 3.11", py="3.11,3.14", status=1).stderr
    )
    assert demo.wheels() == []
