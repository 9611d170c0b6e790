"""The launcher in front of every compiler."""

import pytest

# Waits until the budget is in use, so that too few compilers at once show as surely as too many.
COUNTING_WRAPPER = """#!/bin/bash
touch /tmp/running/$$
for _ in {1..600}; do
    (($(ls /tmp/running | wc -l) >= BUDGET)) && touch /tmp/full
    [[ -e /tmp/full ]] && break
    sleep 0.05
done
sleep 0.2
ls /tmp/running | wc -l >> /tmp/counts
"$@"
rm /tmp/running/$$
"""


@pytest.mark.parametrize("budget", [1, 3])
def test_compilers_keep_to_the_budget_of_cores(project, budget):
    script = f"""
        chmod +x wrap; mkdir /tmp/running; export BUDGET={budget}
        for n in 1 2 3 4 5; do gcc -wrapper ./wrap -xc /dev/null -c -o $n.o & done; wait
        test "$(sort -n /tmp/counts | tail -1)" = {budget}
        module demo.c
    """
    demo = project(script, files={"wrap": COUNTING_WRAPPER})
    assert demo.wheel(f"-j{budget}").target["status"] == "passed"


def test_march_native_is_refused(project):
    assert "-march=native" in project().wheel("--copt=-march=native", status=1).stderr


def test_march_of_an_explicit_level_is_recorded(project):
    build = project().wheel("--cpu-level=x86-64-v2").target["build"]
    assert build["cpu_levels"] == ["-march=x86-64-v2"]


def test_a_compiler_under_another_name_still_has_its_language(project):
    script = """
        ln -s $(which gcc) my-cc; ln -s $(which g++) my-c++; touch empty.c
        for name in my-cc my-c++; do ./$name -dM -E empty.c | grep -c __cplusplus; done
    """
    assert project().tfbuild("run", "--py=3.11", "sh", "-c", script).stdout == "0\n1\n"


def test_link_flags_reach_only_a_link(project):
    script = (
        "gcc -### -c demo.c 2>&1 | grep -c marked; gcc -### demo.c 2>&1 | grep -c collect2.*marked"
    )
    run = project().tfbuild("run", "--py=3.11", "--linkopt=-L/marked", "sh", "-c", script)
    assert run.stdout == "0\n1\n"
