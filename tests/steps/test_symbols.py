"""--debug-symbols and --no-strip."""

import pytest

from support import on_both_cpus

STRIPPING = "module demo.c -g0 -s -Wl,--strip-all -Xlinker -s; strip $OUT/*.so"


@on_both_cpus
def test_symbols_lie_beside_the_stripped_wheel_also_from_the_cache(project, arch):
    demo = project(STRIPPING)
    for output in ("wheelhouse", "wheelhouse/again"):
        target = demo.wheel("--debug-symbols", f"--arch={arch}", "-o", output).target
        (file,) = demo.folder.glob(f"{output}/.tfbuild/symbols/.build-id/*/*.debug")
        (module,) = (data for name, data in demo.members().items() if name.endswith(".so"))
        assert (
            bytes.fromhex(file.parent.name + file.stem) in module and b".debug_info" not in module
        )
        assert target["build"]["findings"] == []


def test_gdb_finds_them(project):
    demo = project("module demo.c -fopenmp -Wl,--no-as-needed")  # so that patchelf edits it too
    demo.wheel("--debug-symbols")
    script = "gdb -batch -ex 'info line answer' /opt/env/lib/*/site-packages/demo.*.so"
    command = (
        "run",
        "--py=3.11",
        "--test-tool=gdb",
        "--wheel",
        *demo.wheels(),
        "bash",
        "-c",
        script,
    )
    assert 'Line 3 of "demo.c"' in demo.tfbuild(*command).stdout


def test_no_strip_stops_the_builds_own_stripping(project):
    demo = project(STRIPPING)
    assert demo.wheel("--no-strip", "--copt=-g").target["build"]["findings"] == []
    assert any(b".debug_info" in data for data in demo.members().values())


@pytest.mark.parametrize("flag", ["--no-strip", "--debug-symbols"])
def test_stripping_that_could_not_be_stopped_is_named(project, flag):
    assert (
        "the build stripped demo."
        in project("module demo.c; objcopy -S $OUT/*.so").wheel(flag).stderr
    )
