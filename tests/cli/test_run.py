"""`tfbuild run`."""


def test_run_gives_the_pinned_toolchain(project):
    script = "gcc -dumpversion; cmake --version; ninja --version; make -v; pkg-config --version; git --version"
    script += "; patchelf --version; ccache --version; python -V; pwd"
    output = project().tfbuild("run", "--py=3.11", "--", "sh", "-ec", script).stdout
    assert output.startswith("14.") and "Python 3.11" in output and output.endswith("/project\n")


def test_run_copies_out_what_is_left_in_output(project):
    demo = project()
    demo.tfbuild("run", "--py=3.11", "-o", "made", "--", "sh", "-c", "echo made > /output/file")
    assert demo.files("made") == {"file": b"made\n"}


def test_run_exits_with_the_commands_status(project):
    assert project().tfbuild("run", "--py=3.11", "sh", "-c", "exit 7", status=None).status == 7
