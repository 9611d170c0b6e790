"""The launcher in front of every compiler."""


def test_compilers_keep_to_the_budget_of_cores(project):
    wrapper = '#!/bin/bash\nmkdir /tmp/busy || exit 1; "$@"; sleep 0.1; rmdir /tmp/busy'
    script = "chmod +x wrap; for n in 1 2 3 4; do gcc -wrapper ./wrap -xc /dev/null -c -o $n.o & done; for n in 1 2 3 4; do wait -n; done; module demo.c"
    demo = project(script, files={"wrap": wrapper})
    assert demo.wheel("-j1").target["status"] == "passed"
    demo.wheel("-j4", "--no-cache", status=1)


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
