"""Each extension module is built from its own objects, and is there or is named."""

import pytest

from support import module, returning

SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"'


def setup(extensions, top="", more=""):
    return {
        "pyproject.toml": SETUPTOOLS,
        "setup.py": f"from setuptools import Extension, setup\n{top}\n"
        f"setup(name='demo', version='1', py_modules=[], ext_modules=[{extensions}], {more})",
    }


@pytest.mark.parametrize("other", ["./common/bits.c", "common//bits.c", "common/bits.cpp"])
def test_modules_whose_objects_have_one_name_do_not_get_each_others(project, other):
    source = '#ifdef __cplusplus\nextern "C"\n#endif\nint bits(void) { return BITS; }'
    # Side by side, the first link would wait until the second module had overwritten its object.
    slow = "".join(f"int f{n}(int x) {{ return x * {n} % 7; }}\n" for n in range(600))
    files = setup(
        f"Extension('a', ['common/bits.c', 'za.c'], define_macros=[('BITS', '32')]),"
        f"Extension('b', [{other!r}, 'zb.c'], define_macros=[('BITS', '64')])"
    ) | {"common/bits.c": source, "common/bits.cpp": source}
    for name in "ab":
        files[f"z{name}.c"] = module(
            "return PyLong_FromLong(bits());", name, f"int bits(void);\n{slow}"
        )
    check = "--test-command=python -c 'import a, b; assert (a.answer(), b.answer()) == (32, 64)'"
    project(files=files).wheel("-j4", check)


def test_a_projects_own_way_to_compile_each_file_runs_in_order(project):
    top = """
from setuptools.command.build_ext import build_ext
class Build(build_ext):
    def build_extensions(self):
        compile_file = self.compiler._compile
        def with_header(obj, source, *rest):
            with open("each.h", "w") as file:
                file.write(f"#define EACH {len(source)}")
            compile_file(obj, source, *rest)
        self.compiler._compile = with_header
        super().build_extensions()
"""
    files = setup("Extension('demo', ['a.c', 'demo.c'])", top, "cmdclass={'build_ext': Build}")
    files["a.c"] = '#include "each.h"\nint a(void) { return EACH; }'
    files["demo.c"] = returning("a() * 10 + EACH", '#include "each.h"\nint a(void);')
    project(files=files).wheel(
        "-j4", "--test-command=python -c 'import demo; assert demo.answer() == 36'"
    )


@pytest.mark.parametrize(
    ("top", "libraries", "hint"),
    [("#include <png.h>", [], "the header png.h"), ("", ["png"], "the library png")],
)
def test_an_optional_module_that_fails_is_refused_with_its_cause(project, top, libraries, hint):
    extensions = f"Extension('demo', ['demo.c']), Extension('extra', ['extra.c'], libraries={libraries}, optional=True)"
    demo = project(files=setup(extensions) | {"extra.c": module(name="extra", top=top)})
    failure = demo.wheel(status=1).target["failure"]
    assert "the wheel lacks extra, which did not compile" in failure["message"]
    assert hint in failure["hint"] and demo.wheels() == []


def test_a_module_that_any_build_passes_over_is_refused(project):
    files = {"extra.c": module("nonsense", "extra")}
    demo = project("module demo.c; module extra.c || true", files=files)
    assert "the wheel lacks extra, which did not compile" in demo.wheel(status=1).stderr


def test_a_wheel_whose_only_module_was_optional_is_refused_with_the_cause(project):
    files = setup("Extension('demo', ['demo.c'], optional=True)") | {"demo.c": "#include <png.h>"}
    assert "the header png.h is missing" in project(files=files).wheel(status=2).stderr


def test_a_source_that_any_build_passes_over_is_named_but_not_a_configure_check(project):
    script = "echo nonsense > probe.c; gcc -c probe.c || true; module demo.c; module $MORE || true"
    demo = project(script, files={"extra.c": "nonsense"})
    assert "warning" not in demo.wheel("--action_env=MORE=demo.c").stderr
    assert "did not compile: extra.c:1" in demo.wheel("--action_env=MORE=extra.c").stderr
