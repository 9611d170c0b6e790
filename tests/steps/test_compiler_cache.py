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


# Each change comes after a hit, and must give what the compiler alone gives.
CHANGES = r"""
    mkdir first second linked-to other
    ln -s second link
    printf '#define VALUE 1\n' | tee second/value.h > linked-to/value.h
    printf '#pragma once\n__asm__("nop");\n' | tee second/once.h > other/once.h
    touch -d @5 second/once.h other/once.h
    flags="-Iabsent -Ifirst -Ilink -Isecond"
    check() {
        for _ in 1 2; do $CC $flags -c $1 -o cached.o; done
        TFBUILD_LAUNCHED=1 $CC $flags -c $1 -o fresh.o
        cmp cached.o fresh.o
        md5sum < fresh.o >> $OUT/objects
    }
    check main.c
    touch first/asked.h; check main.c
    rm link; mkdir link; echo '#define VALUE 2' > link/value.h; check main.c
    echo '#define VALUE 3' > first/value.h; check main.c
    mkdir absent; echo '#define VALUE 4' > absent/value.h; check main.c
    echo '#define VALUE 5' > value.h; check main.c
    cp -p value.h kept; echo '#define VALUE 6' > value.h; touch -r kept value.h; check main.c
    echo '#define VALUE 7' > linked-to/late.h; export CPATH=linked-to; check main.c
    check twins.c; touch -d @9 other/once.h; check twins.c
    check stamp.c; touch -d @1000 stamp.c; check stamp.c
    module demo.c
"""


def test_a_hit_without_the_preprocessor_heeds_all_that_was_looked_for(project):
    files = {
        "main.c": """
            #include "value.h"
            #if __has_include(<asked.h>)
            int asked;
            #endif
            #if __has_include(<late.h>)
            int late;
            #endif
            int value = VALUE;
        """,
        "twins.c": '#include "second/once.h"\n#include "other/once.h"\n',
        "stamp.c": "char stamp[] = __TIMESTAMP__;",
    }
    demo = project(CHANGES, files=files)
    demo.wheel("--no-test")
    objects = demo.members()["objects"].splitlines()
    assert len(set(objects)) == len(objects) == 12


def test_a_second_compile_starts_no_preprocessor_even_for_another_pythons_headers(project):
    # With every core taken, only a hit that needs none can end.
    script = """
        $CC -I$INCLUDE -c core.c
        exec 9< /run/jobs/core-0
        python -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
        timeout 60 $CC -I$INCLUDE -c core.c
        mkdir /tmp/python3.99
        sed -zi "s|^$INCLUDE$|/tmp/python3.99|" /run/tfbuild/ccache-gcc
        timeout 60 $CC -I/tmp/python3.99 -c core.c
        exec 9<&-
        echo '#error shadowed' > /tmp/python3.99/stdio.h
        ! $CC -I/tmp/python3.99 -c core.c || exit 1
        module demo.c
    """
    demo = project(script, files={"core.c": "#include <stdio.h>\nint core;"}, name=new_name())
    assert demo.wheel("-j1", "--no-test").target["build"]["objects_reused"] == 2
