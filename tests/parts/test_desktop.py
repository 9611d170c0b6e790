"""The libraries that a tag allows: tests have them, and a wheel bundles one only if it must."""

import pytest

from support import answers, returning

pytestmark = pytest.mark.slow

# Empty libraries of these names are enough to link against.
LINK_ALL = """
for name in X11.so.6 Xext.so.6 Xrender.so.1 ICE.so.6 SM.so.6 GL.so.1 g{lib,object,thread}-2.0.so.0; do
  library /tmp/lib$name -xc /dev/null
done
module demo.c -Wl,--no-as-needed /tmp/lib*.so.*
"""
CALLS = returning(
    '!XOpenDisplay("none") + !glXGetCurrentContext() + g_str_has_prefix("ab", "a")',
    "void *XOpenDisplay(char *), *glXGetCurrentContext(void); int g_str_has_prefix(char *, char *);",
)


@pytest.mark.parametrize(("arch", "glibc"), [("x86_64", "2.17"), ("aarch64", "2.28")])
def test_a_wheel_that_links_x11_gl_and_glib_needs_no_setting(project, arch, glibc):
    # A library path of the project's own must not hide them.
    demo = project(LINK_ALL, 'environment = { LD_LIBRARY_PATH = "/nowhere" }', {"demo.c": CALLS})
    build = demo.wheel(f"--arch={arch}", f"--glibc={glibc}", answers(3)).target["build"]
    assert (build["bundled"], build["findings"]) == ([], [])


def test_tests_get_them_when_something_else_loads_them(project):
    demo = project()
    run = demo.wheel("--test-command=python -c 'import tkinter'")
    assert run.target["tests"]["status"] == "passed"
    assert [stage["name"] for stage in run.target["stages"]].count("test") == 1
    assert "cannot open" not in (demo.output / run.target["log"]).read_text()
    demo.tfbuild("run", "--py=3.11", "--wheel", *demo.wheels(), "python", "-c", "import tkinter")


def test_a_failure_that_only_names_one_is_still_a_failure(project):
    command = "--test-command=echo libGL.so.1: cannot open shared object file; false"
    assert project().wheel(command, status=1).target["tests"]["status"] == "failed"


def test_one_that_is_too_old_for_the_wheel_is_bundled_with_its_group(project):
    files = {
        "demo.c": returning(
            "(g_free_sized(0, 0), crc32_combine_gen(0) != 0)",
            "void g_free_sized(void *, size_t); unsigned long crc32_combine_gen(long);",
        ),
        "old.c": "long g_object_get_type(void); long old(void) { return g_object_get_type(); }",
    }
    script = """
        library $OUT/libold.so old.c -l:libgobject-2.0.so.0
        module demo.c -l:libglib-2.0.so.0 -l:libz.so.1
    """
    demo = project(script, 'library = ["libglib >=2.76", "libzlib"]', files)
    bundled = " ".join(demo.wheel(answers(1)).target["build"]["bundled"])
    assert all(f"/lib{name}" in bundled for name in ("glib-2", "gobject-2", "z-"))
