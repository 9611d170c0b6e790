"""Compilers stay within the memory, and one that is killed runs again alone."""

from support import new_name

# GCC runs this in place of its compiler proper. It takes memory, and notes whom it meets.
HUNGRY = """
    import glob, os, sys, time
    if sys.argv[2].endswith("cc1"):
        held = b"x" * (int(sys.argv[1]) << 20)
        mark = f"/tmp/running-{os.getpid()}"
        open(mark, "w").close()
        deadline = time.monotonic() + float(os.environ["PATIENCE"])
        while time.monotonic() < deadline and not os.path.exists("/tmp/out/met"):
            if len(glob.glob("/tmp/running-*")) > 1:
                open("/tmp/out/met", "w").close()
            time.sleep(0.01)
        os.remove(mark)
    os.execvp(sys.argv[2], sys.argv[2:])
"""
TWO_AT_ONCE = """
    for name in a b; do $CC -wrapper python,hungry.py,100 -c $name.c & done
    wait
    module demo.c
"""


def test_compiles_run_side_by_side_only_once_they_are_known_to_fit(project):
    demo = project(TWO_AT_ONCE, files={"hungry.py": HUNGRY, "a.c": "", "b.c": ""}, name=new_name())

    def meet(memory, patience):
        demo.wheel("-j2", f"--memory={memory}", f"--action_env=PATIENCE={patience}", "--no-test")
        return "met" in demo.members()

    assert not meet("400MiB", 0.5)  # nothing is known of them yet
    assert meet("400MiB", 60)
    assert not meet("200MiB", 0.4)


def test_a_killed_compiler_runs_again_alone_and_its_complaint_is_not_kept(project):
    victim = """
        import fcntl, os, sys
        if sys.argv[1].endswith("cc1"):
            if not os.path.exists("/tmp/killed"):
                open("/tmp/killed", "w").close()
                os.kill(os.getpid(), 9)
            for number in range(3):
                try:
                    fcntl.flock(open(f"/run/jobs/core-{number}"), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    sys.exit("a core is free")
                except BlockingIOError:
                    pass
        os.execvp(sys.argv[1], sys.argv[1:])
    """
    script = "$CC -wrapper python,victim.py -fPIC -I$INCLUDE -c demo.c; module demo.o"
    demo = project(script, files={"victim.py": victim})
    run = demo.wheel("-j3", "--no-test")
    assert "the compiler of /project/demo.c was killed" in run.stderr
    assert "Killed signal" not in (demo.output / run.target["log"]).read_text()
