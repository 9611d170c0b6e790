"""Single compiles go to another worker if that can prove them complete."""

import pytest

from support import answers, new_name, returning

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster-compiles")]

# Runs a compile while the step's only core is held. That is let go once the compile queues for it,
# which it does only when no other worker will take it.
ELSEWHERE = """
    import fcntl, subprocess, sys, time

    def is_queued():
        with open("/run/jobs/queue") as queue:
            try:
                fcntl.flock(queue, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    with open("/run/jobs/core-0") as core:
        fcntl.flock(core, fcntl.LOCK_EX)
        compiler = subprocess.Popen(sys.argv[1:])
        queued = 0
        while compiler.poll() is None and queued < 5:
            queued = queued + 1 if is_queued() else 0
            time.sleep(0.03)
    sys.exit(compiler.wait())
"""
PRELUDE = """
    elsewhere() { if [[ -d /run/offers ]]; then python /project/elsewhere.py "$@"; else "$@"; fi; }
"""


def compare(project, cluster, script, files, *flags):
    """Asserts the same bytes here and there. Returns how many compiles moved, and the log."""
    demo = project(PRELUDE + script, files={"elsewhere.py": ELSEWHERE} | files)
    local = demo.wheel("--no-cache", "--no-strip", "--no-older-tag", answers(42), *flags).target
    remote = demo.wheel(
        "--no-cache", "--no-strip", "--no-older-tag", "--no-test", cluster.flag, *flags
    ).target
    assert remote["sha256"] == local["sha256"]
    moved = sum(remote["stages"][0].get("compiled_on", {}).values())
    return moved, (demo.output / remote["log"]).read_text()


def test_a_compile_finds_links_generated_headers_and_before_alls_and_returns_all_it_writes(
    project, two_workers
):
    script = """
        mkdir -p /tmp/build/objects /tmp/build/deps /tmp/build/empty
        ln -s /project/real /tmp/build/linked
        echo '#define MADE 10' > /tmp/build/made.h
        cd /tmp/build
        CPATH=/project/by-variable elsewhere $CC -fPIC -g -Wall -I$INCLUDE -Iempty/.. -isystem linked \\
            -MD -MF deps/demo.d -fstack-usage -c "/project/odd name.c" -o objects/demo.o
        cp deps/demo.d objects/demo.su $OUT
        module objects/demo.o
    """
    top = """
        #include <linked.h>
        #include "made.h"
        #include <installed.h>
        #include <variable.h>
        static int idle;
    """
    files = {
        "odd name.c": returning("LINKED + MADE + INSTALLED + VARIABLE", top),
        "real/linked.h": '#include "../beside.h"',
        "beside.h": "#define LINKED 20",
        "by-variable/variable.h": "#define VARIABLE 2",
    }
    hook = "--before-all=mkdir -p /usr/local/include; echo '#define INSTALLED 10' > /usr/local/include/installed.h"
    moved, log = compare(project, two_workers, script, files, hook, "--before-all-files=.")
    assert moved == 1
    assert "defined but not used" in log


def test_what_cannot_be_proved_complete_is_compiled_where_its_step_is(project, two_workers):
    script = """
        touch /run/jobs/twins/only-on-this-machine
        elsewhere $CC -fPIC -c asks.c
        elsewhere $CC -fPIC -c embeds.c
        PATH=$PWD/own:$PATH elsewhere $CC -fPIC -I$INCLUDE -c demo.c
        ! elsewhere $CC -c broken.c
        module demo.o asks.o embeds.o
    """
    files = {
        "asks.c": """
            #if __has_include("/run/jobs/twins/only-on-this-machine")
            int asks = 40;
            #else
            int asks = 0;
            #endif
        """,
        "embeds.c": '__asm__(".data\\n.globl embeds\\nembeds: .incbin \\"two\\"\\n.text");',
        "two": b"\x02",
        "own/as": "",
        "broken.c": "int broken = ;",
        "demo.c": returning("asks + embeds", "extern int asks; extern char embeds;"),
    }
    moved, log = compare(project, two_workers, script, files)
    assert moved == 0
    assert log.count("error: expected expression") == 1


def test_nvcc_moves_with_the_flags_of_its_host_compiler(project, two_workers):
    script = """
        elsewhere nvcc -Xcompiler=-fPIC -c kernel.cu
        module demo.c kernel.o -L$CUDA_HOME/lib64 -lstdc++ -lcudart_static -lrt -ldl -lpthread
    """
    files = {
        "kernel.cu": """
            #ifdef __CUDA_ARCH__
            #include "device.h"
            #endif
            __global__ void add(int *x) {
            #ifdef __CUDA_ARCH__
              *x += STEP;
            #endif
            }
            extern "C" int launch() { return 42; }
        """,
        "device.h": "#define STEP 2",
        "demo.c": returning("launch()", "int launch(void);"),
    }
    flags = ("--cuda=13", "--cuda-arch=sm_80", "--copt=-fno-omit-frame-pointer", "--copt=-O1")
    assert compare(project, two_workers, script, files, *flags)[0] == 1


def test_objects_come_back_into_the_clients_cache(project, two_workers):
    script = PRELUDE + "elsewhere $CC -fPIC -I$INCLUDE -c demo.c; module demo.o"
    demo = project(script, files={"elsewhere.py": ELSEWHERE}, name=new_name())
    assert demo.wheel(two_workers.flag, "--no-test").target["stages"][0]["compiled_on"]
    assert demo.wheel("--no-test").target["build"]["reused"]
    for flags in ((), (two_workers.flag,)):
        demo.write({"notes.txt": str(flags)})
        build = demo.wheel("--no-test", *flags).target["build"]
        assert (build["objects_reused"], build["objects_compiled"]) == (1, 0)
