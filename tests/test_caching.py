"""Nothing is done twice, and nothing is ever stale."""

import os
import shutil
import subprocess
import time
import uuid

import pytest

from support import answers, make_wheel, returning, serving, tfbuild, write
from tfbuild.cache import Cache, default_root
from tfbuild.cache.prune import prune
from tfbuild.resources import available_jobs

COMPILE = "for file in core.c demo.c; do $CC -fPIC -I$INCLUDE -Ifirst -Isecond $FLAGS -c $file; done; module demo.o core.o"


def sources():
    core = f'#include "value.h"\nint core(void) {{ return VALUE + 1; }} const char *nonce = "{uuid.uuid4()}";'
    return {
        "core.c": core,
        "second/value.h": "#define VALUE 10",
        "demo.c": returning("core()", "int core(void);"),
    }


def test_each_changed_input_changes_the_wheel_and_is_named(project, tmp_path):
    script = f"git describe --tags > /tmp/version; python -c 'import dep; print(dep.version)' > $OUT/dep; {COMPILE}"
    make_wheel(tmp_path / "index/dep", name="dep")
    with serving(tmp_path / "index") as url:
        settings = f'index-url = "{url}"\npy = "3.11"\nenvironment-pass = ["FLAGS"]'
        demo = project(
            script, settings, sources(), name=f"demo{uuid.uuid4().hex}", requires=["dep"]
        )
        demo.tfbuild("lock")
        demo.commit()
        demo.git("tag", "1")
        seen, flags, env = {demo.wheel().target["sha256"]}, [], {}

        def changes(cause, value):
            run = demo.wheel("-v", "--locked", answers(value), *flags, env=env)
            assert cause in next(line for line in run.stderr.splitlines() if "must build" in line)
            assert run.target["sha256"] not in seen
            seen.add(run.target["sha256"])
            return run.target["sha256"]

        status = (demo.folder / "core.c").stat()
        demo.replace("core.c", "+ 1", "+ 2")
        os.utime(demo.folder / "core.c", ns=(status.st_atime_ns, status.st_mtime_ns))
        changes("the source", 12)
        demo.write({"second/value.h": "#define VALUE 20"})
        changes("the source", 22)
        demo.write({"first/value.h": "#ifndef VALUE\n#define VALUE 30\n#endif"})
        changes("the source", 32)
        flags.append("--copt=-O2")
        changes("the setting copt", 32)
        env["FLAGS"] = "-DVALUE=40"
        changes("the variable FLAGS", 42)
        make_wheel(tmp_path / "index/dep", name="dep", version="2.0")
        demo.tfbuild("lock", "--upgrade")
        changes("the build requirements", 42)
        demo.git("tag", "-d", "1")
        demo.git("tag", "2")
        warm = changes("the git state", 42)
        assert demo.wheel("--no-cache", *flags, env=env).target["sha256"] == warm


def work(run):
    return [stage["name"] for stage in run.target["stages"]]


def test_unchanged_work_is_skipped_and_failures_are_not_kept(project):
    demo = project(settings='test-command = "true"')
    demo.commit()
    assert work(demo.wheel()) == ["build", "repair", "verify", "test"]
    shutil.rmtree(demo.output)
    run = demo.wheel()
    assert work(run) == [] and "unchanged" in run.stderr and len(demo.wheels()) == 1
    for _ in range(2):
        assert work(demo.wheel("--test-command=false", status=1)) == ["test"]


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
    demo = project(COMPILE, files=files, name=f"demo{uuid.uuid4().hex}")
    demo.commit()
    assert objects(demo.wheel("-j3", py="3.11,3.14,3.14t")) == [4, 2]
    demo.git("clone", "-q", ".", tmp_path / "other checkout")
    other = write(tmp_path / "other checkout", {"notes.txt": ""})
    assert objects(tfbuild("wheel", "--py=3.11", "--json", cwd=other)) == [0, 2]


def test_compilers_keep_to_the_budget_of_cores(project):
    wrapper = '#!/bin/bash\nmkdir /tmp/busy || exit 1; "$@"; sleep 0.1; rmdir /tmp/busy'
    script = "chmod +x wrap; for n in 1 2 3 4; do gcc -wrapper ./wrap -xc /dev/null -c -o $n.o & done; for n in 1 2 3 4; do wait -n; done; module demo.c"
    demo = project(script, files={"wrap": wrapper})
    assert demo.wheel("-j1").target["status"] == "passed"
    demo.wheel("-j4", "--no-cache", status=1)


def test_a_cache_restored_at_another_path_still_hits(project, tmp_path):
    demo = project(COMPILE, files=sources(), name=f"demo{uuid.uuid4().hex}")
    began = time.time()
    expected = demo.wheel().target["sha256"]
    restored = tmp_path / "restored"
    used = [
        path.parent
        for path in default_root().glob("*/*/listing.json")
        if path.stat().st_mtime >= began - 1
    ]
    for folder in (*used, *default_root().glob(f"objects/{demo.wheels()[0].name.split('-')[0]}")):
        (restored / folder.parent.name).mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-r", folder, restored / folder.parent.name], check=True)
    env = {"TFBUILD_CACHE_DIR": restored}
    assert work(demo.wheel("--offline", env=env)) == []
    demo.write({"notes.txt": ""})
    run = demo.wheel("--offline", env=env)
    assert (objects(run), run.target["sha256"]) == (
        [0, 2],
        expected,
    ) and "install" not in run.stderr

    for wheel in restored.glob(f"wheels/*/data/{demo.wheels()[0].name}"):
        status = wheel.stat()
        wheel.write_bytes(bytes(status.st_size))
        os.utime(wheel, ns=(status.st_atime_ns, status.st_mtime_ns))
    for stub in restored.glob("layers/devtoolset-*/data/lib/libgcc_s.so.1"):
        stub.unlink()
    run = demo.wheel(env=env)
    assert run.stderr.count("damaged") == 2 and run.target["sha256"] == expected

    assert tfbuild("cache", "info", "--json", cwd=tmp_path, env=env).json["kinds"]["layers"] > 10**8
    tfbuild("cache", "prune", "--max-size=0", cwd=tmp_path, env=env)
    assert tfbuild("cache", "info", "--json", cwd=tmp_path, env=env).json["size"] == 0


def test_pruning_takes_the_least_recently_used_and_spares_a_running_builds(tmp_path):
    def left():
        return sorted(path.name[0] for path in (tmp_path / "layers").iterdir())

    with Cache(tmp_path) as cache:
        for days, name in enumerate("abcd", 1):
            entry = cache.get(
                "layers", name * 24, lambda folder: (folder / "file").write_bytes(bytes(100))
            )
            os.utime(entry.with_name("listing.json"), (time.time() - days * 86400,) * 2)
    with Cache(tmp_path) as building, Cache(tmp_path) as pruning:
        assert building.find("layers", "d" * 24)
        prune(pruning, 300)
        assert left() == ["a", "b", "d"]
        prune(pruning, 300, max_age=1.5 * 86400)
        assert left() == ["a", "d"]
        prune(pruning, 0)
        assert left() == ["d"]


def test_a_cache_in_a_folder_of_other_things_leaves_them_alone(tmp_path):
    others = [tmp_path / name for name in ("runs/monday", "downloads/film", "tests/unit")]
    for folder in others:
        folder.mkdir(parents=True)
    with Cache(tmp_path) as cache:
        prune(cache, 0, max_age=0)
    assert all(folder.exists() for folder in others)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b",
            "sys/fs/cgroup/a/cpu.max": "100000 100000",
            "sys/fs/cgroup/a/b/cpu.max": "max 100000",
        },
        {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "2000000000"},
        {
            "proc/self/cgroup": "3:cpu:/",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_cgroup_limits_bound_the_jobs(tmp_path, files):
    assert available_jobs(write(tmp_path, files)) == 1
