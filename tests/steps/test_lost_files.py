"""A wheel lacks nothing of the packages that it ships."""

import tomllib

import pytest

from support import module
from tfbuild.project.package_data import data_globs, names_file
from tfbuild.steps.build.lost_modules import check_modules
from tfbuild.steps.build.packages import NamedFiles, source_folders

CODE = "value = 1"
PACKAGE = "mkdir $OUT/shop; cp shop/*.py $OUT/shop; OUT=$OUT/shop module demo.c"


def tree(files):
    return NamedFiles(files.keys(), lambda name: files[name].encode())


@pytest.mark.quick
@pytest.mark.parametrize(
    ("left_out", "shipped", "lost"),
    [
        ({"stats/__init__.py": CODE, "stats/mean.py": CODE}, {}, "shop.stats"),
        ({"stats.py": CODE}, {}, "shop.stats"),
        ({"_io/__init__.py": CODE}, {"_io/core.abi3.so": ""}, "shop._io"),
        ({"_util.py": CODE}, {"a.py": "def f():\n from . import _util"}, "shop._util"),
        ({"plain/b.py": CODE}, {"a.py": "from shop.plain.b import value"}, "shop.plain.b"),
        ({"_util.py": CODE}, {"a.py": "try:\n import shop._util\nexcept ImportError: pass"}, ""),
        ({"_io/__init__.py": '"""Text."""'}, {"_io/b.py": "", "a.py": "import shop._io"}, ""),
        ({"tests/__init__.py": CODE, "benchmarks/__init__.py": CODE, "win32.py": CODE}, {}, ""),
        ({"fast.py": CODE}, {"fast.cpython-311-x86_64-linux-gnu.so": ""}, ""),
        ({"tables.py": "if __name__ == '__main__': pass"}, {}, ""),
        ({"internal/__init__.py": CODE, "ffi.py": CODE}, {}, ""),
    ],
)
def test_a_module_is_lost_unless_it_looks_left_out_on_purpose(left_out, shipped, lost):
    both = {"__init__.py": ""} | shipped
    source = {f"src/shop/{name}": text for name, text in (both | left_out).items()}
    source["setup.py"] = 'find_packages(exclude=["shop.internal*"]); run("src/shop/ffi.py")'
    source, wheel = tree(source), tree({f"shop/{name}": text for name, text in both.items()})
    findings = check_modules(source, wheel, source_folders(source, wheel, ""))
    expected = [f"the wheel lacks {lost}, which the source has"] if lost else []
    assert [finding.message for finding in findings] == expected


@pytest.mark.quick
@pytest.mark.parametrize(
    ("file", "text", "is_named"),
    [
        ("pyproject.toml", '[tool.setuptools.package-data]\nshop = ["static/**/*.js"]', True),
        ("pyproject.toml", '[tool.hatch.build]\nartifacts = ["shop/static"]', True),
        ("setup.cfg", "[options.package_data]\n* = *.css, *.js", True),
        ("setup.py", 'setup(package_data={"shop": ["static/*/*"]})', True),
        ("setup.py", 'setup(package_data={"shop": files_in("static")})', True),
        ("setup.py", 'setup(package_data={"shop": ["py.typed"]})', False),
        ("meson.build", "install_subdir('shop', install_dir: site)", True),
        ("CMakeLists.txt", "install(DIRECTORY shop/ DESTINATION shop)", True),
        ("CMakeLists.txt", 'install(DIRECTORY shop DESTINATION . PATTERN "*.js" EXCLUDE)', False),
        ("MANIFEST.in", "recursive-include shop/static *.js", True),
        ("MANIFEST.in", "\ngraft shop\r\n", True),
        ("MANIFEST.in", "graft docs\nglobal-exclude *.js", False),
        ("pyproject.toml", '[tool.ruff]\ninclude = ["*.js"]', False),
        ("pyproject.toml", '[tool.setuptools.exclude-package-data]\nshop = ["*.js"]', False),
        ("setup.py", "not python(", False),
    ],
)
def test_data_is_named_in_each_backends_way(file, text, is_named):
    pyproject = tomllib.loads(text) if file == "pyproject.toml" else {}
    globs = data_globs(pyproject, lambda name: text if name == file else "")
    assert any(names_file(glob, "shop/static/js/app.js") for glob in globs) == is_named


def test_a_subpackage_that_is_left_out_is_refused_until_it_is_shipped(project):
    demo = project(PACKAGE, files={"shop/__init__.py": "", "shop/stats/__init__.py": CODE})
    assert "lacks shop.stats" in demo.wheel(status=1).stderr and demo.wheels() == []
    demo.write({"build.sh": f"{PACKAGE}; cp -r shop/stats $OUT/shop"})
    demo.wheel("--test-command=python -c 'import shop.stats'")


def test_a_wrapper_that_the_build_makes_and_leaves_out_is_refused(project):
    script = "module _demo.c; echo 'import _demo' > demo.py"
    demo = project(script, files={"_demo.c": module(name="_demo")})
    assert "lacks demo.py, which wraps" in demo.wheel(status=1).stderr


def test_ignored_data_is_refused_also_for_a_cached_wheel_until_it_is_included(project):
    files = {"shop/__init__.py": "", "MANIFEST.in": "graft shop", ".gitignore": "*.js\nwheelhouse"}
    demo = project(f"{PACKAGE}; cp -r shop $OUT", files=files)
    demo.commit()
    demo.wheel()
    demo.write({"shop/app.js": "start();"})
    run = demo.wheel(status=1)
    assert "reusing its wheel" in run.stderr and "lacks shop/app.js" in run.stderr
    assert "`include`" in run.target["failure"]["hint"] and demo.wheels() == []
    demo.wheel("--include=shop/app.js")
    assert demo.members()["shop/app.js"] == b"start();"


def test_a_link_in_a_package_that_leaves_the_source_is_refused(project, tmp_path):
    demo = project(PACKAGE, files={"shop/__init__.py": "", "../table.csv": "1"})
    (demo.folder / "shop/table.csv").symlink_to(tmp_path / "table.csv")
    assert "lacks shop/table.csv, which is a link" in demo.wheel(status=1).stderr


@pytest.mark.parametrize("in_git", [True, False])
def test_an_output_folder_hides_only_what_was_delivered_there(project, in_git):
    demo = project("module demo.c; cp python/* $OUT", files={"python/front.py": CODE})
    if in_git:
        demo.commit()
    demo.output = demo.folder / "python"
    demo.wheel("-o", "python")
    assert demo.members()["front.py"] == CODE.encode()
    assert demo.wheel("-o", "python").target["build"]["reused"]


def test_untracked_credentials_reach_no_build_unless_they_are_named(project):
    demo = project(
        f"{PACKAGE}; cp -r shop $OUT", files={"shop/__init__.py": "", "shop/.env.test": ""}
    )
    demo.commit()
    key = "-----BEGIN {} KEY-----\nmadeUpForThisTest".format("RSA PRIVATE")
    demo.write({"shop/.env": "A=1", "shop/deploy": key, "shop/new.py": CODE})
    said = demo.wheel("--include=shop").stderr
    assert {".env.test", "new.py"} == {".env", ".env.test", "deploy", "new.py"}.intersection(
        name.removeprefix("shop/") for name in demo.members()
    )
    assert "do not see shop/.env, shop/deploy" in said and "holds shop/new.py, which git" in said
    demo.wheel("--include=shop/deploy")
    assert "shop/deploy" in demo.members()
