"""clang and lld: which builds get them, link-time optimisation and OpenMP."""

import pytest

from support import answers, returning

pytestmark = pytest.mark.slow

MAJOR = returning("__clang_major__")
THREADS = returning(
    "threads()",
    """#include <omp.h>
static int threads(void) {
  int count = 0;
#pragma omp parallel num_threads(2)
  count = omp_get_num_threads();
  return count;
}""",
)
LINKED_BY_LLD = "readelf -p .comment $OUT/demo$SUFFIX | grep -q LLD"


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_thin_lto_reaches_into_an_archive_and_rebuilds(project, arch):
    script = f"""
        cc -Werror -fPIC -O2 -flto=thin -c number.c; ar rcs libnumber.a number.o
        module demo.c -O2 -flto=thin -fuse-ld=lld libnumber.a
        {LINKED_BY_LLD}
    """
    files = {
        "number.c": "int number(void) { return __clang_major__; }",
        "demo.c": returning("number()", "int number(void);"),
    }
    demo = project(script, f'compiler = "clang"\narch = "{arch}"\npy = "3.11"', files)
    demo.tfbuild("lock")
    assert b"/lld-21" in demo.files("requirements")["toolchain.lock"]
    assert demo.wheel("--locked", answers(21)).target["build"]["findings"] == []
    demo.tfbuild("rebuild", "wheelhouse")


@pytest.mark.parametrize(
    ("script", "settings"),
    [
        ("module demo.c", 'environment.CC = "clang"'),
        ("CC=clang module demo.c", 'before-all = "yum install -y clang lld"'),
    ],
)
def test_a_project_that_asks_for_it_gets_it(project, script, settings):
    demo = project(f"{script}; {LINKED_BY_LLD}", settings, {"demo.c": MAJOR})
    assert demo.wheel(answers(21)).target["status"] == "passed"


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_cpu_features_come_from_the_compiler_and_not_the_old_system(project, compiler):
    script = "module demo.c -lgcc_s; if nm -Du $OUT/demo$SUFFIX | grep __cpu_; then exit 1; fi"
    demo = project(script, files={"demo.c": returning('!!__builtin_cpu_supports("sse2")')})
    demo.wheel(f"--compiler={compiler}", "--arch=x86_64", answers(1))


def test_a_build_that_lacks_it_is_told_how_to_get_it(project):
    assert "--compiler clang" in project("clang -v").wheel(status=1).target["failure"]["hint"]


def test_objects_of_the_two_compilers_stay_apart(project):
    source = returning("N", "#ifdef __clang__\n#define N 1\n#else\n#define N 2\n#endif")
    demo = project("cc -fPIC -I$INCLUDE -c demo.c; module demo.o", files={"demo.c": source})
    demo.wheel("--compiler=clang", answers(1))
    demo.wheel(answers(2))


@pytest.mark.parametrize("flags", ["-fopenmp", "-fopenmp=libgomp", "-fopenmp -lgomp"])
def test_openmp_runs_on_several_threads(project, flags):
    demo = project(f"module demo.c {flags}", files={"demo.c": THREADS})
    demo.wheel("--compiler=clang", answers(2))
    assert "llvm-openmp" in demo.components()


def test_a_build_cannot_go_on_in_silence_without_openmp(project):
    demo = project("module demo.c -fopenmp || module demo.c")
    flags = ("--compiler=clang", "--arch=aarch64")
    assert "no OpenMP runtime for aarch64" in demo.wheel(*flags, status=1).stderr
    assert demo.wheel(*flags, "--waive=openmp").target["status"] == "passed"


@pytest.mark.quick
@pytest.mark.parametrize("flag", ["--compiler=clang", "--environment=CXX=clang++"])
def test_a_cuda_that_refuses_it_is_refused_before_anything_is_installed(project, flag):
    assert "does not support tfbuild's clang" in project().wheel("--cuda=12", flag, status=2).stderr
