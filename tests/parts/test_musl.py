"""Builds for musl: what they take themselves for, what they can compile, and where tests run."""

import json

import pytest

from support import AUDITWHEEL_ACCEPTS, PROJECTS, answers, module, returning, sha256

pytestmark = pytest.mark.slow

MUSL = 'libc = "musl"\n'
on_both_cpus = pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
DESCRIBE = """
    import importlib.machinery, json, platform, sys, sysconfig
    from packaging import tags

    json.dump({
        "suffix": sysconfig.get_config_var("EXT_SUFFIX"),
        "imported": importlib.machinery.EXTENSION_SUFFIXES[0],
        "host": sysconfig.get_config_var("HOST_GNU_TYPE"),
        "tags": [tag for tag in tags.platform_tags() if not tag.startswith("linux")],
        "is glibc": platform.libc_ver()[0] in ("glibc", "libc"),
    }, sys.stdout)
"""
STANDARD_LIBRARY = """
    import ctypes, importlib, json, multiprocessing, os, sqlite3, ssl, subprocess, sys, sysconfig
    import threading

    def nest(depth=900):
        assert json.loads("[" * depth + "]" * depth)

    if __name__ == "__main__":
        folder = sysconfig.get_path("stdlib") + "/lib-dynload"
        names = {file.partition(".")[0] for file in os.listdir(folder)} - {"_tkinter"}
        assert len(names) > 40
        for name in sorted(names):
            importlib.import_module(name)
        with open("/proc/self/maps") as maps:
            assert "libc.musl-" in maps.read()
        assert not hasattr(ctypes.CDLL(None), "gnu_get_libc_version")
        assert sqlite3.connect(":memory:").execute("select 6 * 7").fetchone() == (42,)
        assert ssl.create_default_context().get_ciphers()
        assert os.strerror(2) == "No such file or directory"
        nest()
        thread = threading.Thread(target=nest)
        thread.start()
        thread.join()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(abs, (-1,)) == 1
        subprocess.run([sys.executable, "-IS", "-c", "import _json, zlib"], check=True)
"""


@on_both_cpus
def test_the_build_and_the_tests_take_themselves_for_native_musl_ones(project, arch):
    script = f"""
        module demo.c
        python describe.py > $OUT/build.json
        test "$(cc -dumpmachine)" = {arch}-conda-linux-musl
        ldd --version 2>&1 | grep -q '^musl libc'
        grep -q alpine /etc/os-release
        sh /opt/extras/share/automake-*/config.guess | grep -qx '{arch}-.*-linux-musl'
        cc program.c -o program
        test "$(./program)" = musl
    """
    program = """
        #include <stdio.h>
        int main(void) {
        #ifndef __GLIBC__
          puts("musl");
        #endif
        }
    """
    command = (
        "python {project}/describe.py | python -c 'import json, sys; "
        'assert json.load(sys.stdin) == json.load(open(sys.path[-1] + "/build.json"))\''
    )
    files = {"describe.py": DESCRIBE, "program.c": program, "library.py": STANDARD_LIBRARY}
    demo = project(script, MUSL, files, requires=["packaging"])
    run = demo.wheel(
        f"--arch={arch}",
        "--test-requires=auditwheel",
        f"--test-command={command} && python {{project}}/library.py && {AUDITWHEEL_ACCEPTS}",
    )
    suffix = f".cpython-311-{arch}-linux-musl.so"
    assert json.loads(demo.members()["build.json"]) == {
        "suffix": suffix,
        "imported": suffix,
        "host": f"{arch}-conda-linux-musl",
        "tags": [f"musllinux_1_{minor}_{arch}" for minor in (2, 1, 0)],
        "is glibc": False,
    }
    assert run.target["id"] == f"cp311-musllinux_{arch}"
    assert (run.target["libc"], run.target["glibc"]) == ("musl", None)
    assert run.target["build"]["findings"] == []
    assert demo.components()["musl"]["purl"].startswith("pkg:deb/debian/musl-dev@1.2.5")


@pytest.mark.long
@on_both_cpus
def test_every_python_runs_on_musl(project, arch):
    demo = project(settings=MUSL + 'skip = "cp315-*_aarch64"', files={"check.py": STANDARD_LIBRARY})
    run = demo.tfbuild(
        "wheel", f"--arch={arch}", "--json", "--test-command=python {project}/check.py"
    )
    assert len(run.ids) >= 7
    names = {name for members in demo.members_of_each() for name in members}
    # As in Pythons that were compiled for musl.
    assert f"demo.cpython-310-{arch}-linux-gnu.so" in names
    assert f"demo.cpython-314t-{arch}-linux-musl.so" in names


@pytest.mark.long  # libstdc++ takes minutes to compile
@on_both_cpus
def test_two_shared_objects_share_one_cxx_runtime_beside_numpy(project, arch):
    """No file says that it has C++, so the first attempt finds that out."""
    script = """
        export CC="$CXX -std=c++20 -O1 -pthread"
        library $OUT/libother.so other.cpp
        module checks.cpp -L$OUT -lother
        CC=gcc module demo.c -fopenmp -latomic
    """
    check = """
        import subprocess, sys
        import demo
        assert demo.answer() == 2
        for order in ("numpy, checks", "checks, numpy"):
            code = f"import {order}; assert numpy.linalg.det([[2]]) == 2; print(checks.failed())"
            assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
    """
    threads = """
        #include <omp.h>
        static int threads(void) {
          static _Atomic struct { long parts[3]; } wide;
          wide = wide;
          int count = 0;
        #pragma omp parallel num_threads(2)
          count = omp_get_num_threads();
          return count;
        }
    """
    files = {path.name: path.read_bytes() for path in (PROJECTS / "cxx").iterdir()}
    files |= {"check.py": check, "demo.c": returning("threads()", threads), "steps": script}
    demo = project(". ./steps", MUSL, files)
    command = f"--test-command=python {{project}}/check.py && {AUDITWHEEL_ACCEPTS}"
    run = demo.wheel(f"--arch={arch}", "--test-requires=numpy,auditwheel", command)
    assert "starting again with libstdc++" in run.stderr
    bundled = {name.split("/")[1].partition("-")[0] for name in run.target["build"]["bundled"]}
    assert bundled == {"libstdc++", "libgcc_s", "libgomp", "libatomic"}
    assert run.target["build"]["findings"] == []
    assert demo.components()["gcc"]["version"] == "14.2.0"
    assert any(name.endswith("COPYING.RUNTIME") for name in demo.members())


def test_both_libcs_are_locked_apart_and_rebuild_to_the_same_bytes(project):
    demo = project(settings='py = "3.11"\ntest-requires = ["markupsafe"]')
    demo.tfbuild("lock")
    before = demo.files("requirements")
    demo.replace("pyproject.toml", "py = ", 'libc = ["glibc", "musl"]\npy = ')
    assert "3_11.musl.txt is missing" in demo.tfbuild("lock", "--check", status=1).stderr
    demo.tfbuild("lock")
    after = demo.files("requirements")
    assert after["requirements_lock_3_11.txt"] == before["requirements_lock_3_11.txt"]
    assert b"markupsafe==" in after["requirements_lock_3_11.musl.txt"]
    assert b"debian/musl/musl_1.2.5" in after["toolchain.lock"]
    run = demo.wheel("--locked", "--test-command=python -c 'import markupsafe._speedups'")
    assert run.ids == ["cp311-manylinux_x86_64", "cp311-musllinux_x86_64"]
    demo.tfbuild("rebuild", "wheelhouse")
    demo.tfbuild("test", demo.wheels()[1])
    assert "musllinux_x86_64" in demo.tfbuild("report", "wheelhouse").stdout


def test_pip_tools_resolves_for_musl(project, index):
    index.add("dep", "1.0", tag="cp311-cp311-musllinux_1_1_x86_64")
    index.add("dep", "2.0", tag="cp311-cp311-manylinux_2_17_x86_64")
    demo = project(settings=MUSL + 'test-requires = ["dep"]\nresolver = "pip-tools"')
    demo.tfbuild("lock", "--py=3.11", f"--index=own={index.url}/simple")
    assert b"dep==1.0" in demo.files("requirements")["requirements_lock_3_11.musl.txt"]


def test_before_all_builds_a_download_which_is_bundled_and_apk_brings_tools(project, tmp_path):
    source = tmp_path / "number.c"
    source.write_text("int number(void) { return 7; }")
    settings = f"""
        download = ["{source.as_uri()}#sha256={sha256(source)}"]
        before-all = '''
            if command -v yum; then exit 1; fi
            apk update && apk add --no-cache --virtual .deps build-base linux-headers bison
            bison --version
            mkdir -p {{prefix}}/lib
            cc -shared -fPIC -Wl,-soname,libnumber.so {{downloads}}/number.c -o {{prefix}}/lib/libnumber.so
        '''
    """
    files = {"demo.c": returning("number()", "int number(void);")}
    demo = project("module demo.c -lnumber", MUSL + settings, files)
    run = demo.wheel(answers(7))
    (bundled,) = run.target["build"]["bundled"]
    assert bundled.startswith("demo.libs/libnumber-")
    assert run.target["build"]["warnings"] == []


def test_a_library_that_a_hook_installs_is_refused_or_else_left_to_cibuildwheel(project):
    settings = """
        libc = ["glibc", "musl"]
        py = "3.11"
        before-build = "if command -v apk; then apk add libffi-dev; fi"
    """
    demo = project(settings=settings)
    failure = demo.wheel("--libc=musl", status=2).target["failure"]
    assert "cannot bring libffi, which a hook installs" in failure["message"]
    demo.replace("pyproject.toml", "py = ", 'other-platforms = ["linux"]\npy = ')
    demo.tfbuild("lock")
    manifest = demo.wheel("--locked").json
    assert manifest["matrix"] == ["cp311-manylinux_x86_64"]
    assert manifest["other_builds"] == ["cp311-musllinux_x86_64"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        # The test Python has this one, so only verify can tell.
        (returning("__isnan(1)", "int __isnan(double);"), "uses __isnan, which nothing"),
        (returning("preadv2(0, 0, 0, 0, 0)", "#include <sys/uio.h>"), "only from 1.2.5 on"),
    ],
)
def test_a_module_may_use_only_what_every_musl_1_2_has(project, source, problem):
    demo = project("module demo.c -fno-builtin", MUSL, {"demo.c": source})
    assert problem in demo.wheel(status=1).target["failure"]["message"]


def test_checks_find_no_function_that_a_user_may_lack(project):
    script = """
        finds() { echo "char $1(); int main() { return $1(); }" | cc -xc - -o /tmp/probe; }
        finds qsort_r
        if finds statx || finds backtrace || finds __isnan; then exit 1; fi
        module demo.c
    """
    assert project(script, MUSL).wheel().target["status"] == "passed"


def test_code_for_glibc_is_refused_in_a_build_and_by_verify(project):
    demo = project(files={"demo.c": module('return PyLong_FromLong(puts(""));')})
    demo.wheel()
    (wheel,) = demo.wheels()
    prebuilt = demo.members()["demo.cpython-311-x86_64-linux-gnu.so"]
    renamed = wheel.rename(wheel.with_name("demo-1.0-cp311-cp311-musllinux_1_2_x86_64.whl"))
    report = demo.tfbuild("verify", renamed, status=1)
    assert "is for glibc: it needs libc.so.6, puts@GLIBC" in report.stdout + report.stderr
    assert "is named for gnu" in report.stdout + report.stderr
    demo.write({"prebuilt": prebuilt, "build.sh": "cp prebuilt $OUT/demo$SUFFIX"})
    assert "is for glibc" in demo.wheel("--libc=musl", status=1).target["failure"]["message"]


def test_a_header_of_glibc_gets_a_hint(project):
    demo = project(settings=MUSL, files={"demo.c": module(top="#include <execinfo.h>")})
    assert "execinfo.h is glibc's" in demo.wheel(status=1).target["failure"]["hint"]


def test_a_function_with_clones_fails_with_a_hint(project):
    clones = '__attribute__((target_clones("avx2", "default"))) static int one(void) { return 1; }'
    source = module("return PyLong_FromLong(one());", top=clones)
    demo = project(settings=MUSL, files={"demo.c": source})
    assert "target_clones" in demo.wheel(status=1).target["failure"]["hint"]
