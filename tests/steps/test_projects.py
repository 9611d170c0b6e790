"""The shapes that real projects come in, and the settings that they need."""

import json
import os
import tarfile

from support import (
    Project,
    answers,
    make_wheel,
    module,
    on_both_cpus,
    returning,
    serving,
    serving_packages,
    sha256,
    tfbuild,
    write,
)

SETUP = "from setuptools import Extension, setup\nsetup({}ext_modules=[Extension('demo', ['demo.c']{})]{})"


def pyproject(backend, requires, rest='version = "1.0"'):
    table = f'[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = "{backend}"\n'
    return f'{table}[project]\nname = "demo"\n{rest}\n'


def cmake(lines, libraries=""):
    return {
        "pyproject.toml": pyproject("scikit_build_core.build", ["scikit-build-core"]),
        "CMakeLists.txt": f"""
            cmake_minimum_required(VERSION 3.24)
            project(demo C)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            {lines}
            python_add_library(demo MODULE demo.c WITH_SOABI)
            target_link_libraries(demo PRIVATE {libraries})
            install(TARGETS demo DESTINATION .)
        """,
    }


def tarball(folder, name, files):
    with tarfile.open(folder / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(write(folder / f"{name}-source", files), name)
    return folder / f"{name}.tar.gz"


def test_an_sdist_with_a_bare_setup_py(tmp_path):
    sdist = tarball(
        tmp_path,
        "demo-3",
        {"setup.py": SETUP.format("name='demo', version='3', ", "", ""), "demo.c": module()},
    )
    target = tfbuild("wheel", sdist, "--py=3.11", "--json", answers(42), cwd=tmp_path).target
    assert (tmp_path / "wheelhouse" / target["wheel"]).name.startswith("demo-3-")


@on_both_cpus
def test_meson_finds_a_library_and_runs_what_it_compiles(project, arch):
    files = {
        "pyproject.toml": pyproject("mesonpy", ["meson-python"]),
        "meson.build": """
            project('demo', 'c')
            size = meson.get_compiler('c').run('#include <stdio.h>\\nint main(){printf("%d", (char)-1);}').stdout()
            import('python').find_installation(pure: false).extension_module(
              'demo', 'demo.c', dependencies: dependency('yaml-0.1'), c_args: '-DCHAR=' + size, install: true)
        """,
        "demo.c": returning("CHAR + !yaml_get_version_string()", "#include <yaml.h>"),
    }
    check = answers(-1 if arch == "x86_64" else 255)
    target = project(files=files).wheel(f"--arch={arch}", "--library=yaml", check).target
    assert [name.split("-")[0] for name in target["build"]["bundled"]] == ["demo.libs/libyaml"]


@on_both_cpus
def test_cmake_finds_openmp_and_a_library_and_fetches_a_pinned_download(project, tmp_path, arch):
    dependency = {
        "CMakeLists.txt": "add_library(seven STATIC seven.c)",
        "seven.c": "int seven(void) { return 7; }",
    }
    archive = tarball(tmp_path, "seven-1.0", dependency | {"LICENSE": "Seven's licence"})
    lines = """
        set(CMAKE_POSITION_INDEPENDENT_CODE ON)
        include(FetchContent)
        include(CheckCSourceRuns)
        FetchContent_Declare(Seven URL https://files.invalid/seven-1.0.tar.gz)
        FetchContent_MakeAvailable(Seven)
        find_package(OpenMP REQUIRED)
        find_library(YAML yaml REQUIRED)
        find_library(MATH m REQUIRED)
        check_c_source_runs("int main(void) { return 0; }" RUNS)
        add_compile_definitions(RUNS=${RUNS})
    """
    body = "int n = 0;\n#pragma omp parallel num_threads(3) reduction(+:n)\nn += seven();\n"
    source = module(
        body + "return PyLong_FromLong(n * RUNS + !yaml_get_version_string());",
        top="#include <yaml.h>\nint seven(void);",
    )
    demo = project(
        files=cmake(lines, "seven OpenMP::OpenMP_C ${YAML} ${MATH}") | {"demo.c": source}
    )
    with serving(tmp_path) as url:
        download = (
            f'{{ name = "seven", url = "{url}/{archive.name}", sha256 = "{sha256(archive)}" }}'
        )
        demo.replace(
            "pyproject.toml", "[project]", f"[tool.tfbuild]\ndownload = [{download}]\n[project]"
        )
        target = demo.wheel(f"--arch={arch}", "--library=yaml", answers(21)).target
    assert [name.split("-")[0] for name in target["build"]["bundled"]] == [
        "demo.libs/libgomp",
        "demo.libs/libyaml",
    ]
    components = json.loads(demo.members()["demo-1.0.dist-info/sboms/tfbuild.cdx.json"])[
        "components"
    ]
    texts = {each["name"]: each["licenses"][0]["license"]["text"]["content"] for each in components}
    assert texts["seven"] == "Seven's licence" and "Permission is hereby granted" in texts["yaml"]
    assert len(texts) >= 3


def test_before_all_builds_a_tarball_once_for_all_pythons_and_source_edits(project, tmp_path):
    makefile = "install:\n\tmkdir -p $(PREFIX)/lib && $(CC) -shared -fPIC -DN=$(N) n.c -o $(PREFIX)/lib/libn.so\n"
    archive = tarball(
        tmp_path, "n", {"Makefile": makefile.encode(), "n.c": "int n(void) { return N; }"}
    )
    settings = f"""
        before-all = "bash tools/deps.sh {{prefix}} {{downloads}}"
        download = ["{archive.as_uri()}#sha256={sha256(archive)}"]
    """
    files = {
        "tools/deps.sh": "make -C $2/n install PREFIX=$1 N=$(cat $(dirname $0)/number)",
        "tools/number": "5",
        "demo.c": returning("n()", "int n(void);"),
    }
    demo = project("module demo.c -ln", settings, files)
    assert demo.wheel(answers(5), py="3.11,3.14").stderr.count(": before-all") == 1
    demo.replace("demo.c", "(n())", "(n() + 1)")
    assert ": before-all" not in demo.wheel(answers(6)).stderr
    demo.write({"tools/number": "8"})
    assert demo.wheel(answers(9)).target["build"]["bundled"][0].startswith("demo.libs/libn-")


def test_a_git_version_with_a_submodule_uncommitted_edits_and_a_subfolder(project, tmp_path):
    vendored = Project(tmp_path / "vendored", files={"value.h": "#define VALUE 40"})
    vendored.commit()
    files = {
        "python/pyproject.toml": pyproject(
            "setuptools.build_meta", ["setuptools", "setuptools-scm"], 'dynamic = ["version"]'
        )
        + '[tool.setuptools_scm]\nroot = ".."',
        "python/setup.py": SETUP.format("", "", ""),
        "python/demo.c": returning("VALUE", '#include "../vendored/value.h"'),
    }
    demo = project(settings='package = "python"', files=files)
    demo.commit()
    demo.git("submodule", "add", str(vendored.folder), "vendored")
    demo.commit()
    demo.git("tag", "-am", "release", "v4.2")
    assert demo.wheel(answers(40)).target["wheel"].startswith("demo-4.2-")
    demo.write(
        {
            "python/new.h": "#define MORE 2",
            "python/demo.c": returning(
                "VALUE + MORE", '#include "../vendored/value.h"\n#include "new.h"'
            ),
        }
    )
    assert demo.wheel(answers(42)).target["wheel"].startswith("demo-4.3.dev0+g")


def test_a_worktree_of_a_shallow_clone_has_its_git_state(project, tmp_path):
    origin = project("git describe --tags --dirty > /tmp/version; module demo.c")
    origin.commit()
    origin.write({"more": ""})
    origin.commit()
    origin.git("tag", "7")
    origin.git("clone", "--depth=1", origin.folder.as_uri(), "../clone")
    origin.git("-C", "../clone", "worktree", "add", "../tree")
    assert (
        tfbuild("wheel", "--py=3.11", "--json", cwd=tmp_path / "tree")
        .target["wheel"]
        .startswith("demo-7-")
    )


def test_ignored_files_stay_out_unless_included(project):
    stale = "build/lib.linux-x86_64-cpython-311/demo.cpython-311-x86_64-linux-gnu.so"
    files = {
        "pyproject.toml": pyproject("setuptools.build_meta", ["setuptools"]),
        "setup.py": SETUP.format("py_modules=[], ", "", ""),
        "demo.c": returning("MADE", '#include "build/made.h"'),
        "build/made.h": "#define MADE 3",
        stale: "stale",
    }
    demo = project(files=files)
    demo.commit()
    os.utime(demo.folder / stale, (4e9, 4e9))
    assert "build/made.h is missing" in demo.wheel(status=1).stderr
    demo.wheel("--include=build/*.h", answers(3))
    assert b"stale" not in demo.members().values()


def test_settings_reach_the_build_and_the_tests(project):
    settings = r"""
        before-build = ["echo one > order", "echo two >> order"]
        before-test = "echo ready > /tmp/ready"
        environment = { PATH = "$PATH:/x", WHO = "$(echo a b)", TEXT = "it's \"`q`\" \\$ORIGIN; ${PASSED}" }
        environment-pass = ["PASSED", "UNSET"]
        config-settings = { flags = ["-a", "-b"], where = "{project}" }
        test-environment = { ONLY = "tests" }
        test-sources = ["data"]
    """
    script = """
        printf '%s\\n' "$(cat order)" "${PATH##*:}" "$WHO" "$TEXT" "$CONFIG" "${ONLY-no}" "$RAW" "$HOSTS" > $OUT/seen
        module demo.c
    """
    demo = project(script, settings, {"data/file": ""})
    command = '--test-command=test -f /tmp/ready -a -f data/file -a -f {wheel} -a "$ONLY $WHO" = "tests a b"'
    flags = ("--action_env=RAW=$(x) y", "--action_env=HOSTS", command)
    target = demo.wheel(*flags, env={"PASSED": "in", "HOSTS": "h"}).target
    config = "{'flags': ['-a', '-b'], 'where': '/project'}"
    expected = ["one", "two", "/x", "a b", 'it\'s "`q`" $ORIGIN; in', config, "no", "$(x) y", "h"]
    assert demo.members()["seen"].decode().splitlines() == expected
    assert target["variables"] == {"PASSED": "in", "HOSTS": "h"}


def test_dynamic_requirements_extras_and_groups_are_installed(project, tmp_path):
    for name in ("late", "bonus", "grouped", "nested", "unwanted"):
        make_wheel(tmp_path / "index" / name, name=name)
    script = """
        python -c 'import late'
        module demo.c
        printf '%s\\n' 'bonus;extra=="test"' 'unwanted;extra=="docs"' > /tmp/requires
    """
    groups = (
        '[dependency-groups]\ntest = ["grouped", { include-group = "inner" }]\ninner = ["nested"]'
    )
    demo = project(
        script, f'test-extras = "test"\ntest-groups = "test"\n{groups}', {"dynamic.txt": "late"}
    )
    demo.replace(
        "shell_backend.py",
        '"Metadata-Version: 2.1",',
        '"Metadata-Version: 2.1", "Provides-Extra: test", "Provides-Extra: docs",',
    )
    with serving_packages(tmp_path / "index") as url:
        target = demo.wheel(
            f"--index-url={url}", "--test-command=python -c 'import bonus, grouped, nested'"
        ).target
    assert [pin["name"] for pin in target["build"]["requirements"]] == ["late"]
    assert [pin["name"] for pin in target["tests"]["requirements"]] == [
        "bonus",
        "grouped",
        "nested",
    ]


def test_programs_and_libraries_for_the_build_or_the_tests_alone(project, tmp_path):
    data = write(tmp_path, {"data.txt": "sample"}) / "data.txt"
    demo = project("m4 --version; if command -v jq; then exit 1; fi; module demo.c")
    command = "jq --version && ! command -v m4 && grep sample {downloads}/data.txt"
    command += " && python -c 'import ctypes; ctypes.CDLL(\"libyaml-0.so.2\")'"
    flags = (
        "--tool=m4",
        "--test-tool=jq",
        "--test-library=yaml",
        f"--test-download={data.as_uri()}#sha256={sha256(data)}",
    )
    assert demo.wheel(*flags, f"--test-command={command}").target["status"] == "passed"


def test_a_download_with_the_wrong_hash_stops_the_build(project, tmp_path):
    url = (write(tmp_path, {"data.txt": "sample"}) / "data.txt").as_uri()
    assert (
        "data.txt has sha256"
        in project().wheel(f"--download={url}#sha256={'1' * 64}", status=1).stderr
    )


def test_a_configs_flags_reach_the_compiler_the_linker_and_the_build(project):
    rc = 'build:x --copt="-DA=(30 + 0)" --linkopt=-Wl,--wrap=getpid --action_env=B=5'
    source = returning("A + B + getpid()", "int __wrap_getpid(void) { return 7; }")
    demo = project(
        "env -i $(which gcc) -fPIC -I$INCLUDE -DB=$B -c demo.c; module demo.o",
        files={".tfbuildrc": rc, "demo.c": source},
    )
    assert demo.wheel("--config=x", answers(42)).target["status"] == "passed"
