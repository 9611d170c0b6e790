"""A cached build has the bytes of a fresh one, whatever changed and whoever wrote to the cache."""

import json
import os
import random
import shutil
import uuid

import pytest

from support import QuietFiles, make_wheel, returning, serving_packages, write
from tfbuild.cache import Cache, default_root, listing


def test_a_wheel_is_rebuilt_when_its_dynamic_requirements_resolve_otherwise(project, tmp_path):
    demo = project("python -c 'import late; print(late.version)' > $OUT/seen; module demo.c")
    demo.write({"dynamic.txt": "late"})
    for version in ("1.0", "2.0"):
        make_wheel(tmp_path / version / "late", name="late", version=version)
        with serving_packages(tmp_path / version) as url:
            demo.wheel(f"--index-url={url}")
        assert demo.members()["seen"].decode().strip() == version


class Immutable(QuietFiles):
    """As PyPI serves files, so that uv does not fetch them again."""

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600, immutable")
        super().end_headers()


@pytest.mark.parametrize("damage", ["changed", "added", "removed"])
def test_a_wheel_that_uv_keeps_unpacked_is_checked(project, tmp_path, damage):
    name = f"dep{uuid.uuid4().hex}"
    make_wheel(tmp_path / "index" / name, {f"{name}/a.py": "1"}, name=name)
    demo = project(f"cat /opt/env/lib/*/*/{name}/*.py > $OUT/seen; module demo.c", requires=[name])
    with serving_packages(tmp_path / "index", Immutable) as url:
        demo.tfbuild("lock", "--py=3.11", f"--index-url={url}")
        demo.wheel(f"--index-url={url}")
        for lock in demo.folder.glob("requirements/*_3_11.txt"):
            shutil.copy(lock, lock.with_name(lock.name.replace("3_11", "3_14")))
        for kept in default_root().glob(f"tfbuild-uv/archive-*/*/{name}"):
            if damage == "removed":
                (kept / "a.py").unlink()
            else:
                write(kept, {"a.py" if damage == "changed" else "b.py": "2"})
        with Cache(default_root()):  # another run, so that uv's cache stays for the other tests
            run = demo.wheel(f"--index-url={url}", py="3.14")
    assert "uv's cache is damaged" in run.stderr
    assert [members["seen"] for members in demo.members_of_each()] == [b"1", b"1"]


@pytest.mark.parametrize("kind", ["wheels", "tests"])
def test_a_record_that_cannot_be_read_is_made_again(project, kind):
    mark = uuid.uuid4().hex
    demo = project(f"echo {mark}; module demo.c", f'test-command = "echo {mark}"')
    demo.wheel()
    (log,) = (
        path
        for path in default_root().glob(f"{kind}/*/data/log")
        if mark.encode() in path.read_bytes()
    )
    log.with_name("result.json").write_text(json.dumps({"build": 1}))
    listing.record(log.parents[1])
    run = demo.wheel()
    assert "is damaged" in run.stderr and run.target["status"] == "passed"


EDITED = {
    "build.sh": """
        git describe --tags --always --dirty > $OUT/version
        sha256sum pyproject.toml > $OUT/settings
        make -s
        for file in core.c data.c demo.c; do $CC -g -fPIC -I$INCLUDE -Ifirst -Isecond -c $file; done
        module demo.o core.o data.o
    """,
    "Makefile": b'table.h: table\n\techo "#define TABLE $$(cat table)" > table.h\n',
    "table": "0",
    "table.h": "#define TABLE 0\n",
    "second/value.h": "#define VALUE 0\n",
    "core.c": '#include "table.h"\n#include <value.h>\nint core(void) { return 0 + TABLE + VALUE; }\n',
    "data.c": r'__asm__(".data\n.include \"data.inc\"\n.text");',
    "data.inc": ".long 0\n",
    "demo.c": returning("core()", "int core(void);"),
    ".gitignore": "wheelhouse/\n",
}


def edits(demo, flags, number):
    """Each changes one input. `number` is small, so that earlier states come back."""

    def append(name, text):
        demo.write({name: (demo.folder / name).read_text() + text})

    def commit():
        demo.git("add", "-A")
        demo.git("commit", "--allow-empty", "-qm", "change")

    def clean():
        demo.git("checkout", "-q", ".")
        demo.git("clean", "-fdq")

    hook = f"mkdir -p first; echo '#define VALUE {number}' > first/value.h" if number else "true"
    return {
        "source": lambda: demo.replace("core.c", "return ", f"return {number} +"),
        "spacing": lambda: demo.replace("core.c", "{ ", "{   "),
        "header": lambda: demo.write({"second/value.h": f"#define VALUE {number}\n"}),
        "shadowing header": lambda: demo.write({"first/value.h": f"#define VALUE 1{number}\n"}),
        "assembler's file": lambda: demo.write({"data.inc": f".long {number}\n"}),
        "generator's input": lambda: demo.write({"table": str(number)}),
        "generated file": lambda: demo.write({"table.h": f"#define TABLE 2{number}\n"}),
        "time": lambda: os.utime(demo.folder / "table"),
        "hook": lambda: flags.update({"before-build": hook}),
        "flag": lambda: flags.update({"copt": f"-O{number}"}),
        "settings file": lambda: append("pyproject.toml", f"# {number}\n"),
        "tag": lambda: demo.git("tag", "-f", f"v{number}"),
        "commit": commit,
        "clean": clean,
    }


def check_random_edits(demo, seed, rounds, runner=lambda: ()):
    """`runner` gives more flags for each cached build."""
    chance, flags, hashes, reused = random.Random(seed), {}, set(), 0
    demo.commit()
    kinds = list(edits(demo, flags, 0))
    history = []
    for kind in (each for _ in range(rounds) for each in chance.sample(kinds, len(kinds))):
        history.append(kind)
        edits(demo, flags, chance.randrange(3))[kind]()
        arguments = [
            "--no-test",
            "--no-strip",
            *(f"--{key}={value}" for key, value in flags.items()),
        ]
        cached = demo.wheel(*arguments, *runner()).target
        assert cached["sha256"] == demo.wheel(*arguments, "--no-cache").target["sha256"], history
        hashes.add(cached["sha256"])
        reused += cached["build"]["objects_reused"]
    assert len(hashes) > len(history) / 2 and reused > len(history) / 2


@pytest.mark.slow
def test_after_each_random_edit_the_cached_build_has_the_bytes_of_a_fresh_one(project):
    check_random_edits(project(files=EDITED), seed=1, rounds=1)


@pytest.mark.slow
@pytest.mark.long
def test_so_has_one_on_a_new_runner_with_the_remote_cache(project, webdav):
    def runner():
        return f"--remote-cache={webdav()}", "--remote-cache-upload"

    check_random_edits(project(files=EDITED), seed=2, rounds=1, runner=runner)


@pytest.mark.slow
@pytest.mark.long
def test_so_has_one_of_a_large_tree_that_each_build_writes_to(project):
    files = {f"tree/{number // 100}/{number}": "0" for number in range(1000)}
    script = """
        find tree -type f -printf '%p %m %T@\\n' | sort > $OUT/files; cat tree/*/* > $OUT/content
        touch -r tree/1/100 time; printf 1 > tree/1/100; touch -r time tree/1/100
        rm tree/2/200; touch tree/3/new; chmod +x tree/4/400
    """
    files["build.sh"] = script + EDITED["build.sh"].lstrip("\n")
    check_random_edits(project(files=EDITED | files), seed=3, rounds=1)
