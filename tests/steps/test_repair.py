"""Repair, and the faults that a build must not hand over."""

import json
import subprocess
import sys

import pytest

from support import Project, answers, make_wheel, returning, serving_packages, write
from tfbuild.wheels.elf import read_elf

MODULE = "demo.cpython-311-x86_64-linux-gnu.so"
CHAIN = {
    "c.c": "int c(void) { return 40; }",
    "c.map": "C2_1 { global: c; };",
    "b.c": "int c(void); int b(void) { return c() + 2; }",
    "b.map": "B_1 { global: b; };",
    "demo.c": returning("b()", "int b(void);"),
}
BUILD_CHAIN = """
mkdir /usr/local/lib
library /usr/local/lib/libc2.so.1 -g c.c -Wl,--version-script=c.map
library /usr/local/lib/libb.so.1 -g b.c -l:libc2.so.1 -Wl,--version-script=b.map,-rpath,/nowhere
module demo.c -g -l:libb.so.1 -Wl,-rpath,'$ORIGIN/../../lib'
"""
NEEDS_FOO = {"foo.c": "int foo(void) { return 5; }", "demo.c": returning("foo()", "int foo(void);")}


def elves(demo):
    folder = write(demo.folder.parent / "unpacked", demo.members())
    return {path.name: read_elf(path) for path in sorted(folder.rglob("*.so*"))}


def test_a_chain_of_versioned_libraries_is_stripped_bundled_and_loads(project):
    demo = project(BUILD_CHAIN, files=CHAIN)
    demo.wheel(answers(42))
    (_, module_), (b, libb), (c, libc2) = sorted(elves(demo).items())
    assert module_.rpath == ("$ORIGIN/../../lib", "$ORIGIN/demo.libs")
    assert (libb.rpath, libc2.rpath, libb.soname) == (("$ORIGIN",), (), b)
    assert (b, "B_1") in module_.versions and (c, "C2_1") in libb.versions
    assert not any(elf.has_symbols_to_strip for elf in (module_, libb, libc2))
    shown = subprocess.check_output(
        [sys.executable, "-m", "auditwheel", "show", *demo.wheels()], text=True
    )
    assert "manylinux_2_" in shown


def test_repair_gives_the_same_bytes_under_any_hash_seed_and_when_repeated(project, tmp_path):
    demo = project(BUILD_CHAIN, files=CHAIN)
    hashes = {
        demo.wheel("--no-cache", env={"PYTHONHASHSEED": seed}).target["sha256"] for seed in (1, 2)
    }
    (wheel,) = demo.wheels()
    backend = (
        f"import shutil\ndef build_wheel(folder, **_):\n    shutil.copy({wheel.name!r}, folder)"
    )
    again = Project(
        tmp_path / "again", files={"shell_backend.py": backend, wheel.name: wheel.read_bytes()}
    )
    assert hashes == {again.wheel(answers(42)).target["sha256"]}


def test_stripping_can_be_turned_off(project):
    demo = project("module demo.c -g")
    demo.wheel("--no-strip", answers(42))
    assert ".debug_info" in elves(demo)[MODULE].sections


def test_no_build_path_and_no_link_to_libpython_stay(project):
    demo = project("module demo.c -Wl,-rpath,/project/build -L$INCLUDE/../../lib -lpython3.11")
    demo.wheel(answers(42))
    elf = elves(demo)[MODULE]
    assert elf.rpath == () and not any("python" in name for name in elf.needed)


def test_the_gpu_driver_is_never_bundled(project):
    demo = project(
        "library /tmp/libcuda.so.1 foo.c; module demo.c /tmp/libcuda.so.1 -Wl,-rpath,/tmp",
        files=NEEDS_FOO,
    )
    assert demo.wheel("--no-test").target["build"]["bundled"] == []
    assert "libcuda.so.1" in elves(demo)[MODULE].needed


def test_exclude_matches_a_versioned_name(project):
    script = "library /tmp/libfoo.so.5 foo.c; module demo.c /tmp/libfoo.so.5 -Wl,-rpath,/tmp"
    run = project(script, files=NEEDS_FOO).wheel("--exclude=libfoo.so", "--no-test")
    assert run.target["build"]["bundled"] == [] and "matches nothing" not in run.stderr


def test_an_exclude_pattern_that_matches_nothing_gets_a_warning(project):
    assert "libbar.so matches nothing" in project().wheel("--exclude=libbar.so", "--no-test").stderr


@pytest.mark.parametrize(
    ("script", "flags", "named"),
    [
        (
            "module demo.c -Wl,--no-as-needed $INCLUDE/../../lib/libsqlite3.so.0",
            [],
            "libsqlite3.so",
        ),
        ("module demo.c -Wl,--no-as-needed -lgomp", ["--exclude=libgomp.so"], "libgomp.so.1"),
    ],
)
def test_a_library_that_only_the_build_had_rejects_the_wheel(project, script, flags, named):
    demo = project(script)
    assert named in demo.wheel(*flags, status=1).stderr
    assert demo.wheels() == []


def test_another_wheels_libraries_are_reached_where_it_keeps_them(project, tmp_path):
    maker = Project(tmp_path / "maker", files=NEEDS_FOO)
    maker.tfbuild(
        "run",
        "--py=3.11",
        "-o",
        "out",
        "gcc",
        "-shared",
        "-Wl,-soname,libfoo.so.5",
        "foo.c",
        "-o",
        "/output/lib",
    )
    files = {
        "space/foo/deep/libfoo.so.5": maker.files("out")["lib"],
        "space/foo/__init__.py": "ready = True",
    }
    make_wheel(tmp_path / "index/foo", files, name="foo", tag="py3-none-manylinux_2_28_x86_64")
    script = "mkdir -p $OUT/space/own; OUT=$OUT/space/own module demo.c /opt/env/lib/*/site-packages/space/foo/deep/libfoo.so.5"
    settings = 'supplied-by = "foo"\nbefore-import = "from space.foo import ready"'
    demo = project(script, settings, NEEDS_FOO, requires=["foo"], project='dependencies = ["foo"]')
    with serving_packages(tmp_path / "index") as url:
        target = demo.wheel(f"--index-url={url}").target
    assert (target["build"]["bundled"], target["tests"]["modules"]) == ([], ["space.own.demo"])
    assert elves(demo)[MODULE].rpath == ("$ORIGIN/../foo/deep",)


def test_supplied_by_must_name_a_dependency(project):
    assert "does not depend on it" in project().wheel("--supplied-by=foo", status=2).stderr


PLAIN_LIBRARY = "library $OUT/libfoo.so foo.c; echo py3-none-any > /tmp/tag"


def test_a_plain_shared_object_is_not_imported(project):
    target = project(PLAIN_LIBRARY, files=NEEDS_FOO).wheel().target
    assert (target["wheel"], target["tests"]["modules"]) == (
        "demo-1.0-py3-none-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
        [],
    )


def test_a_plain_shared_object_is_verified(project):
    demo = project(PLAIN_LIBRARY, files=NEEDS_FOO)
    assert "executable stack" in demo.wheel("--linkopt=-Wl,-z,execstack", status=1).stderr


def test_a_program_in_scripts_gets_its_library(project):
    script = """
        mkdir -p /usr/local/lib $OUT/demo-1.0.data/scripts
        library /usr/local/lib/libfoo.so foo.c
        echo 'int foo(void); int main(void) { return foo() - 5; }' | gcc -xc - -lfoo -o $OUT/demo-1.0.data/scripts/five
    """
    assert (
        project(script, files=NEEDS_FOO).wheel("--test-command=five").target["status"] == "passed"
    )


def test_a_static_library_is_in_the_sbom(project):
    demo = project(
        "module demo.c -l:libyaml.a",
        files={"demo.c": returning("!yaml_get_version_string()", "#include <yaml.h>")},
    )
    demo.wheel("--library=yaml", answers(0))
    components = json.loads(demo.members()["demo-1.0.dist-info/sboms/tfbuild.cdx.json"])[
        "components"
    ]
    (yaml,) = (each for each in components if each["name"] == "yaml")
    assert yaml["properties"] == [{"name": "tfbuild:static", "value": "libyaml.a"}]


def test_a_call_that_the_glibc_lacks_is_named(project):
    demo = project(files={"demo.c": returning("arc4random()", "unsigned arc4random(void);")})
    assert "uses arc4random" in demo.wheel(status=1).stderr


def test_libraries_that_slim_images_lack_are_bundled(project):
    demo = project("module demo.c -Wl,--no-as-needed -lexpat -latomic", 'library = "expat"')
    bundled = demo.wheel().target["build"]["bundled"]
    assert [name.partition("-")[0] for name in bundled] == [
        "demo.libs/libatomic",
        "demo.libs/libexpat",
    ]
