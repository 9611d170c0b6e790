"""A failure shows the lines that matter, and a hint only for a cause that was seen."""

import random

import pytest

from support import module, tfbuild
from tfbuild.settings.fixes import fixes_in, hint_to_set
from tfbuild.steps.workspace import diagnosis, excerpt

NOISE = "".join(f"  step {number}\n" for number in range(100))


@pytest.fixture
def failed(tmp_path):
    def failed(text, status=1, **options):
        (tmp_path / "log").write_text(text)
        return diagnosis.failed("it", status, excerpt.read_lines(tmp_path / "log", 0), **options)

    return failed


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "configure: line 3: swig: command not found\na.c:1:1: error: expected ';'\n",
        "-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)\nninja: build stopped\n",
        "    with pytest.raises(MemoryError):\nE   Failed: DID NOT RAISE\nFAILED a.py::test_MemoryError\n",
        "ModuleNotFoundError: No module named 'probe'\nAssertionError: 1 != 2\n",
        "ModuleNotFoundError: No module named 'demo._core'\n",
        "KeyError: 'user: not found'\n",
        "Killed\n",
    ],
)
def test_what_only_looks_like_a_cause_gets_no_hint(failed, text):
    assert failed(text, 137).hint == ""


@pytest.mark.quick
def test_a_kill_is_blamed_on_memory_when_the_kernel_made_one(failed):
    assert "out of memory" in failed("", 137, killed_for_memory=True).hint


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (
            "a.c:1:10: fatal error: png.h: No such file or directory\nerror: command 'gcc' failed\n",
            "png.h",
        ),
        (
            "ld: cannot find -lpng\ncollect2: error: ld returned 1\nsubprocess.CalledProcessError: 1\n",
            "png",
        ),
        (
            "CMake Error at a.cmake:1 (message):\n  Could NOT find ZLIB (missing: ZLIB_LIBRARY)\n",
            "ZLIB",
        ),
        ('meson.build:3:6: ERROR: Dependency "yaml" not found, tried pkgconfig\n', "yaml"),
        (
            "E   ModuleNotFoundError: No module named 'numpy'\nERROR a.py\n1 error in 0.1s\n",
            "numpy",
        ),
        (
            "Temporary failure in name resolution\na.build:1:1: ERROR: could not get https://a/b\n",
            "no network",
        ),
        ("ld: cannot find -lquadmath: No such file or directory\n", "x86_64 only"),
        ("/opt/env/bin/python: No module named pytest\n", "pytest is not installed"),
    ],
)
def test_the_last_cause_gets_its_hint(failed, text, hint):
    assert hint in failed(f"sh: line 1: other: command not found\n{text}").hint


@pytest.mark.quick
@pytest.mark.parametrize(
    "line",
    [
        "a.c:1:1: error: the reason",
        "a.c:(.text): undefined reference to `the reason'",
        "CMake Error at CMakeLists.txt:1 (message):\n  the reason",
        "E   AssertionError: the reason",
        "ImportError: the reason",
        "/" + "long/" * 200 + "a.c:1:1: error: the reason" + " <long>" * 200,
    ],
)
def test_the_reason_is_shown_though_much_output_follows(failed, line):
    assert "the reason" in failed(f"{NOISE}{line}\n{NOISE * 10_000}").log_excerpt


@pytest.mark.quick
def test_modules_that_were_imported_do_not_bury_one_that_was_not(failed):
    passed = "".join(f"import a.m{number}: ok\n" for number in range(100))
    assert "line 7" in failed(f'  File "a.py", line 7\nimport a.b: failed\n{passed}').log_excerpt


@pytest.mark.quick
def test_any_output_gives_a_short_excerpt_without_control_characters(failed):
    chance = random.Random(4)
    pieces = (
        "a" * 50_000,
        "error: ",
        "\n",
        "\x1b[2J",
        "\r",
        ": ",
        "Fatal Python error: ",
        "\0",
        "0." * 9000,
    )
    for _ in range(100):
        shown = failed("".join(chance.choices(pieces, k=40))).log_excerpt
        assert len(shown) < 25_000 and shown.replace("\n", "").isprintable()


def test_a_crash_names_its_test_in_the_failure_and_the_report(project):
    files = {
        "demo.c": module("return *(PyObject *volatile *)8;"),
        "test_it.py": "import demo\ndef helper(): demo.answer()\ndef test_culprit(): helper()",
    }
    demo = project(files=files)
    run = demo.wheel(
        "--test-requires=pytest", "--test-command=pytest {project}/test_it.py", status=1
    )
    assert run.target["failure"]["message"].endswith(
        "Segmentation fault in test_culprit (test_it.py:3)"
    )
    assert "line 2 in helper" in run.stderr
    assert "test_culprit" in tfbuild("report", demo.output, status=1).stdout


@pytest.mark.slow
def test_a_missing_package_in_a_cross_build_is_not_blamed_on_the_cpu(project):
    failure = (
        project("python -c 'import absent'").wheel("--arch=aarch64", status=1).target["failure"]
    )
    assert "absent is not installed" in failure["hint"] and "emulate" not in failure["hint"]


@pytest.mark.parametrize(("command", "named"), [("cat data$((1)).txt", True), ("false", False)])
def test_before_all_is_told_of_its_files_only_when_it_missed_one(project, command, named):
    run = project(files={"data1.txt": ""}).wheel(f"--before-all={command}", status=1)
    assert ("before-all-files" in run.target["failure"]["hint"]) == named


@pytest.mark.parametrize(
    ("script", "hint"),
    [
        ("module missing.c", "the header png.h is missing"),
        ("module demo.c -lpng", "the library png is missing"),
        ("python -c 'import socket; socket.gethostbyname(\"files.invalid\")'", "--allow-network"),
        ("ulimit -v 400000; python -c 'bytearray(10**9)'", "ran out of memory"),
        ("ragel -v", "ragel is missing; add it with --tool"),
        ("module demo.c -march=native", "the build uses -march=native"),
    ],
)
def test_common_causes_get_a_hint(project, script, hint):
    run = project(script, files={"missing.c": module(top="#include <png.h>")}).wheel(status=1)
    assert hint in run.target["failure"]["hint"] and hint in run.stderr


MATURIN_ENDING = "Error: command ['maturin', 'pep517'] returned non-zero exit status 1\n"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "in_tests", "fixes"),
    [
        (
            "a.c:1:10: fatal error: ffi.h: No such file or directory\n",
            False,
            [("library", "libffi")],
        ),
        (
            "Error: Please make sure the libxml2 and libxslt development packages are installed.\n",
            False,
            [("library", "libxml2-devel"), ("library", "libxslt")],
        ),
        (
            "The headers or library files could not be found for jpeg,\n",
            False,
            [("library", "libjpeg-turbo")],
        ),
        ("Error: pg_config executable not found.\n", False, [("library", "libpq")]),
        ("error: libhdf5.so: cannot open shared object file\n", False, [("library", "hdf5")]),
        ("OSError: libhdf5.so: cannot open shared object file\n", True, []),
        (
            f"  The system library `dbus-1` required by crate `libdbus-sys` was not found.\n{MATURIN_ENDING}",
            False,
            [("library", "dbus")],
        ),
        (
            f"  Could not find directory of OpenSSL installation, and\n{MATURIN_ENDING}",
            False,
            [("library", "openssl")],
        ),
        ("ModuleNotFoundError: No module named 'yaml'\n", False, [("build-requires", "PyYAML")]),
        (
            "ModuleNotFoundError: No module named 'pkg_resources'\n",
            True,
            [("test-requires", "setuptools<81")],
        ),
        ("ModuleNotFoundError: No module named '_tkinter'\n", True, []),
        ("bash: line 1: pytest: command not found\n", True, [("test-requires", "pytest")]),
        ("bash: line 1: tox: command not found\n", True, []),
        ("sh: line 1: gfortran: command not found\n", False, [("language", "fortran")]),
        ("tfbuild: error: -march=native would tie\n", False, []),
        ("Could not resolve host: example.org\n", False, []),
    ],
)
def test_a_hint_names_a_fix_only_where_a_setting_is_the_whole_remedy(failed, text, in_tests, fixes):
    hint = failed(text, in_tests=in_tests).hint
    assert hint and fixes_in(hint) == fixes


@pytest.mark.quick
def test_a_builds_output_cannot_name_a_setting_that_waives_or_opens_anything():
    for setting, value in (
        ("waive", "library"),
        ("exclude", "a"),
        ("test-library", "a"),
        ("glibc", "2.34"),
    ):
        assert fixes_in(hint_to_set(setting, value)) == []
    assert fixes_in(hint_to_set("build-requires", "a@https://example.org/a.whl")) == []


@pytest.mark.quick
def test_a_signal_is_named(failed):
    assert failed("", 139).message.endswith("139: Segmentation fault")


def test_a_crash_under_unittest_names_its_test(project):
    test = "import demo, unittest\nclass T(unittest.TestCase):\n  def test_culprit(self): demo.answer()"
    files = {"demo.c": module("return *(PyObject *volatile *)8;"), "test_it.py": test}
    run = project(files=files).wheel(
        "--test-sources=test_it.py", "--test-command=python -m unittest", status=1
    )
    assert run.target["failure"]["message"].endswith("in test_culprit (test_it.py:3)")
