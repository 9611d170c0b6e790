"""Which wheels reach the output folder."""

import json
import socket
import subprocess

import pytest

from support import TFBUILD, environment


def test_one_python_failing_its_test_keeps_the_other_wheel(project):
    demo = project()
    run = demo.wheel("--test-command=python -V | grep 3.11", py="3.11,3.14", status=1)
    assert [target["status"] for target in run.json["targets"]] == ["passed", "failed"]
    assert [wheel.name for wheel in demo.wheels()] == [
        "demo-1.0-cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl"
    ]


@pytest.mark.parametrize(
    "flag", ["--test-command=false", "--before-build=false", "--linkopt=-Wl,-z,execstack"]
)
def test_a_failed_target_sets_its_earlier_wheel_aside(project, flag):
    demo = project()
    demo.wheel(py="3.11,3.14")
    failing, other = demo.wheels()
    demo.wheel(py="3.14")
    assert f"moved the {failing.name} of an earlier run" in demo.wheel(flag, status=1).stderr
    assert demo.wheels() == [other] and list(demo.files("wheelhouse/.tfbuild/previous")) == [
        failing.name
    ]


def test_two_runs_share_a_cache_at_once(project):
    demo = project()
    command = [*TFBUILD, "wheel", "--py=3.11", "-o"]
    outputs = [demo.folder.parent / name for name in "ab"]
    runs = [
        subprocess.Popen([*command, each], cwd=demo.folder, env=environment()) for each in outputs
    ]
    assert [run.wait() for run in runs] == [0, 0]
    first, second = (next(each.glob("*.whl")).read_bytes() for each in outputs)
    assert first == second


DISAGREEING = "module demo.c; python -V | grep -q 3.11 || echo extra > /tmp/requires"


def test_wheels_that_declare_different_dependencies_are_not_both_delivered(project):
    demo = project(DISAGREEING)
    run = demo.wheel("--no-test", py="3.11,3.14", status=1)
    assert (
        "cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl and demo-1.0-cp314"
        in run.stderr
    )
    assert len(demo.wheels()) == 1


def test_wheels_that_disagree_are_judged_in_planned_order_whichever_ends_first(project):
    command = [*TFBUILD, "wheel", "--py=3.11,3.14", "-j2", "--no-test", "--allow-network", "--json"]
    with socket.create_server(("127.0.0.1", 0)) as gate:
        gate.settimeout(60)
        wait = f"cat < /dev/tcp/127.0.0.1/{gate.getsockname()[1]}"
        demo = project(f"if python -V | grep -q 3.11; then {wait}; fi; {DISAGREEING}")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=demo.folder, env=environment(), **pipes) as run:
            with gate.accept()[0]:
                assert "cp314-manylinux_x86_64: verify\n" in run.stderr
            manifest = json.loads(run.communicate()[0])
    assert [target["status"] for target in manifest["targets"]] == ["built", "failed"]


def test_wheels_that_disagree_are_delivered_if_that_is_waived(project):
    demo = project(DISAGREEING)
    _, second = demo.wheel("--no-test", "--waive=dependencies", py="3.11,3.14").json["targets"]
    assert [each["severity"] for each in second["build"]["findings"]] == ["waived"]
    assert len(demo.wheels()) == 2
