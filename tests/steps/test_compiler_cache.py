"""An object is reused only when nothing that it was made from has changed."""

import os
import shutil

import pytest

from support import Project, answers, new_name, returning, tfbuild

COMPILE = "$CC -fPIC -I$INCLUDE -Idefaults $FLAGS -c demo.c; module demo.o"
INCLUDED = returning("*number", "extern const int number[];\n%s")


def test_a_header_that_a_hook_makes_wins_over_the_default_one(project):
    files = {
        "defaults/value.h": "#define VALUE 1",
        "demo.c": returning("VALUE", '#include "value.h"'),
    }
    demo = project(COMPILE, files=files)
    demo.wheel(answers(1))
    demo.wheel("--before-build=echo '#define VALUE 2' > value.h", answers(2))


@pytest.mark.parametrize("directive", [".include", '.inc" "lude', ".INCLUDE"])
def test_a_file_that_the_assembler_includes_is_an_input(project, directive):
    assembly = rf'__asm__(".data\n.hidden number\nnumber: {directive} \"data.inc\"\n.text");'
    demo = project(COMPILE, files={"demo.c": INCLUDED % assembly})
    for value in (1, 2):
        demo.write({"data.inc": f".long {value}\n"})
        demo.wheel(answers(value))


@pytest.mark.parametrize("source", ["data.s", "data.S"])
def test_a_file_that_an_assembly_source_includes_is_an_input(project, source):
    files = {"demo.c": INCLUDED % "", source: '.data\n.globl number\nnumber: .include "data.inc"\n'}
    demo = project(f"$CC -c {source}; module demo.c data.o -Wl,-z,noexecstack", files=files)
    for value in (1, 2):
        demo.write({"data.inc": f".long {value}\n"})
        demo.wheel(answers(value))


def test_a_specs_file_is_an_input(project):
    assembly = r'__asm__(".data\n.hidden number\nnumber: .long N\n.text");'
    demo = project(COMPILE, files={"demo.c": INCLUDED % assembly})
    for value in (1, 2):
        demo.write({"own.specs": f"*asm:\n+ --defsym N={value}\n\n"})
        demo.wheel("--action_env=FLAGS=-specs=own.specs", answers(value))


def test_a_precompiled_header_is_an_input(project):
    script = f"$CC -fPIC -xc-header real.h -o value.h.gch; {COMPILE}"
    source = '#include "value.h"\n' + returning("VALUE")
    demo = project(script, files={"demo.c": source, "value.h": "#define VALUE 0"})
    for value in (1, 2):
        demo.write({"real.h": f"#define VALUE {value}"})
        demo.wheel(answers(value))


def test_spacing_which_debug_information_records_is_an_input(project):
    demo = project(COMPILE)
    flags = ("--copt=-g", "--no-strip")
    first = demo.wheel(*flags).target["sha256"]
    demo.replace("demo.c", "{ return PyLong", "{     return PyLong")
    assert first != demo.wheel(*flags).target["sha256"]


def test_a_builds_own_ccache_settings_have_no_effect(project):
    script = f"echo 'prefix_command = false' > /run/ccache/ccache.conf; export CCACHE_PREFIX=false; {COMPILE}"
    assert project(script, name=new_name()).wheel().target["build"]["objects_compiled"] == 1


def test_projects_of_one_name_share_nothing_that_a_build_can_write(tmp_path):
    writable = "$(awk '$4 ~ /^rw/ && $2 !~ /^.(proc|dev)/ { print $2 }' /proc/mounts)"
    plant = f"for folder in {writable}; do mkdir -p $folder/a/b; touch $folder/a/b/planted; done"
    name = new_name()
    Project(tmp_path / "first", f"{plant}; {COMPILE}", name=name).wheel()
    second = Project(
        tmp_path / "second", f"find {writable} -name planted > $OUT/seen; {COMPILE}", name=name
    )
    assert second.wheel().target["build"]["objects_reused"] == 0
    assert second.members()["seen"] == b""


@pytest.mark.parametrize("tampered", [False, True])
def test_a_wheel_serves_another_folder_only_if_no_other_build_had_its_objects(
    project, tmp_path, tampered
):
    demo = project(COMPILE, name=new_name())
    for path in demo.folder.iterdir():
        os.utime(path, (0, 0))
    copy = shutil.copytree(demo.folder, tmp_path / "copy")
    if tampered:
        demo.tfbuild("run", "--py=3.11", "true")
    demo.wheel()
    assert demo.wheel().target["build"]["reused"]
    assert tfbuild("wheel", "--py=3.11", "--json", cwd=copy).target["build"]["reused"] != tampered
