"""Nothing is done twice, and nothing is ever stale."""

import os
import shutil
import subprocess
import uuid

import pytest

from support import (
    Project,
    answers,
    make_wheel,
    new_name,
    returning,
    serving_packages,
    tfbuild,
    write,
)

COMPILE = "for file in core.c demo.c; do $CC -fPIC -I$INCLUDE -Ifirst -Isecond $FLAGS -c $file; done; module demo.o core.o"


def sources():
    core = f'#include "value.h"\nint core(void) {{ return VALUE + 1; }} const char *nonce = "{uuid.uuid4()}";'
    return {
        "core.c": core,
        "second/value.h": "#define VALUE 10",
        "demo.c": returning("core()", "int core(void);"),
    }


@pytest.fixture
def versioned(project, tmp_path):
    """A locked and tagged project whose wheel shows its tag, a requirement and a header."""
    script = f"git describe --tags > /tmp/version; python -c 'import dep; print(dep.version)' > $OUT/dep; {COMPILE}"
    make_wheel(tmp_path / "index/dep", name="dep")
    with serving_packages(tmp_path / "index") as url:
        settings = f'index-url = "{url}"\npy = "3.11"\nenvironment-pass = ["FLAGS"]'
        files = sources() | {"second/value.h": "#ifndef VALUE\n#define VALUE 10\n#endif"}
        demo = project(script, settings, files, name=new_name(), requires=["dep"])
        demo.tfbuild("lock")
        demo.commit()
        demo.git("tag", "1")
        yield demo


def edit_keeping_size_and_time(demo):
    status = (demo.folder / "core.c").stat()
    demo.replace("core.c", "+ 1", "+ 2")
    os.utime(demo.folder / "core.c", ns=(status.st_atime_ns, status.st_mtime_ns))


def shadow_header(demo):
    demo.write({"first/value.h": "#define VALUE 30"})


def upgrade_requirement(demo):
    make_wheel(demo.folder.parent / "index/dep", name="dep", version="2.0")
    demo.tfbuild("lock", "--upgrade")


def move_tag(demo):
    demo.git("tag", "-d", "1")
    demo.git("tag", "2")


@pytest.mark.parametrize(
    ("change", "flags", "env", "cause", "value"),
    [
        (edit_keeping_size_and_time, [], {}, "the source", 12),
        (shadow_header, [], {}, "the source", 31),
        (None, ["--copt=-O2"], {}, "the setting copt", 11),
        (None, [], {"FLAGS": "-DVALUE=40"}, "the variable FLAGS", 41),
        (upgrade_requirement, [], {}, "the build requirements", 11),
        (move_tag, [], {}, "the git state", 11),
    ],
)
def test_a_changed_input_changes_the_wheel_and_is_named(
    versioned, change, flags, env, cause, value
):
    before = versioned.wheel("--no-test").target["sha256"]
    if change:
        change(versioned)
    run = versioned.wheel("-v", "--locked", answers(value), *flags, env=env)
    assert cause in next(line for line in run.stderr.splitlines() if "must build" in line)
    assert run.target["sha256"] != before


def work(run):
    return [stage["name"] for stage in run.target["stages"]]


def test_unchanged_work_is_skipped(project):
    demo = project(settings='test-command = "true"')
    demo.commit()
    assert work(demo.wheel()) == ["build", "repair", "verify", "test"]
    shutil.rmtree(demo.output)
    run = demo.wheel()
    assert work(run) == [] and "unchanged" in run.stderr and len(demo.wheels()) == 1


def test_a_failed_test_is_run_again(project):
    demo = project(settings='test-command = "false"')
    demo.wheel(status=1)
    assert work(demo.wheel(status=1)) == ["test"]


@pytest.mark.parametrize(
    "script", ["wc pyproject.toml > $OUT/size", "env -i git describe --always --dirty > $OUT/state"]
)
def test_a_build_that_can_see_the_settings_file_is_redone_when_it_changes(project, script):
    demo = project(f"{script}; module demo.c", 'test-command = "true"')
    demo.commit()
    first = demo.wheel().target["sha256"]
    demo.replace("pyproject.toml", '"true"', '"true && true"')
    assert demo.wheel().target["sha256"] != first


def objects(run):
    return [
        sum(target["build"][f"objects_{what}"] for target in run.json["targets"])
        for what in ("compiled", "reused")
    ]


def test_code_without_python_headers_compiles_once_for_pythons_that_start_together(
    project, tmp_path
):
    files = sources()
    files["core.c"] += "".join(f"int f{n}(int x) {{ return x * {n} % 7; }}\n" for n in range(1500))
    demo = project(COMPILE, files=files, name=new_name())
    demo.commit()
    assert objects(demo.wheel("-j3", py="3.11,3.14,3.14t")) == [4, 2]
    demo.git("clone", "-q", ".", tmp_path / "other checkout")
    other = write(tmp_path / "other checkout", {"notes.txt": ""})
    assert objects(tfbuild("wheel", "--py=3.11", "--json", cwd=other)) == [0, 2]


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """A project, its wheel's hash, and a copy of the cache that built it, as CI restores one."""
    top = tmp_path_factory.mktemp("restored")
    demo = Project(top / "project", COMPILE, files=sources(), name=new_name())
    expected = demo.wheel(env={"TFBUILD_CACHE_DIR": top / "saved"}).target["sha256"]
    subprocess.run(["cp", "-r", top / "saved", top / "cache"], check=True)
    shutil.rmtree(top / "saved")
    yield demo, expected, {"TFBUILD_CACHE_DIR": top / "cache"}
    shutil.rmtree(top)


@pytest.mark.slow
@pytest.mark.xdist_group("restored")
def test_a_restored_cache_has_the_wheel(restored):
    demo, _, env = restored
    assert work(demo.wheel("--offline", env=env)) == []


@pytest.mark.slow
@pytest.mark.xdist_group("restored")
def test_a_restored_cache_has_the_objects_and_the_toolchain(restored):
    demo, expected, env = restored
    run = demo.wheel("--offline", "--before-build=true", env=env)
    assert (objects(run), run.target["sha256"]) == ([0, 2], expected)
    assert "install" not in run.stderr


@pytest.mark.slow
@pytest.mark.xdist_group("restored")
def test_damage_in_a_restored_cache_is_repaired(restored):
    demo, expected, env = restored
    cache = env["TFBUILD_CACHE_DIR"]
    for wheel in cache.glob(f"wheels/*/data/{demo.wheels()[0].name}"):
        status = wheel.stat()
        wheel.write_bytes(bytes(status.st_size))
        os.utime(wheel, ns=(status.st_atime_ns, status.st_mtime_ns))
    for stub in cache.glob("layers/devtoolset-*/data/lib/libgcc_s.so.1"):
        stub.unlink()
    run = demo.wheel(env=env)
    assert run.stderr.count("damaged") == 2 and run.target["sha256"] == expected
