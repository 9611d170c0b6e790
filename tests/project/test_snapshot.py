"""A build sees what it would see in the checkout, or the user is told what differs."""

import hashlib
import os
import shutil
import tarfile
import time

import pytest

from support import Project, answers, members, module, returning, tfbuild, write
from tfbuild.project import outdated

RULE = {
    "Makefile": b'value.h: table\n\techo "#define VALUE $$(cat table)" > value.h\n',
    "table": "1",
    "value.h": "#define VALUE 1\n",
    "demo.c": returning("VALUE", '#include "value.h"'),
}
MAKE = "make -s; module demo.c"
DESCRIBE = """
    git diff-index --quiet HEAD && echo clean > $OUT/state || echo dirty > $OUT/state
    git describe --tags --dirty >> $OUT/state; module demo.c
"""
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


def set_time(path, seconds_from_now):
    os.utime(path, (time.time() + seconds_from_now,) * 2)


def build(folder, *flags, **options):
    return tfbuild("wheel", "--py=3.11", "--json", *flags, cwd=folder, **options)


def test_output_that_was_committed_before_its_source_is_remade_in_every_clone(project, tmp_path):
    demo = project(MAKE, files=RULE)
    demo.commit()
    demo.write({"table": "2"})
    demo.commit()
    expected = demo.wheel(answers(2)).target["sha256"]
    demo.git("clone", "-q", ".", "../clone")
    set_time(tmp_path / "clone/value.h", 60)
    assert build(tmp_path / "clone", "--no-cache").target["sha256"] == expected


@pytest.mark.parametrize("in_git", [True, False])
def test_output_is_remade_after_an_uncommitted_edit_of_its_source(project, in_git):
    demo = project(MAKE, files=RULE)
    if in_git:
        demo.commit()
    demo.write({"table": "2"})
    set_time(demo.folder / "table", 5)
    demo.wheel(answers(2))
    demo.write({"value.h": "#define VALUE 3\n"})
    set_time(demo.folder / "value.h", 10)
    demo.wheel(answers(3))
    set_time(demo.folder / "table", 15)
    demo.wheel(answers(2))


def test_untracked_output_is_remade_when_a_later_commit_changed_its_source(project):
    demo = project(MAKE, 'include = "value.h"', RULE | {".gitignore": "value.h", "table": "2"})
    demo.commit()
    set_time(demo.folder / "value.h", -60)
    demo.wheel(answers(2))


def test_touching_committed_files_rebuilds_nothing(project):
    demo = project(MAKE, files=RULE)
    demo.commit()
    demo.wheel()
    set_time(demo.folder / "demo.c", 60)
    assert demo.wheel().target["build"]["reused"]


def test_output_that_one_commit_left_stale_is_remade_as_in_the_checkout(project):
    demo = project(MAKE, files=RULE | {"table": "2"})
    demo.commit()
    set_time(demo.folder / "value.h", 30)
    demo.wheel(answers(1))
    set_time(demo.folder / "table", 60)
    demo.wheel(answers(2))


@pytest.mark.quick
def test_output_is_known_by_its_name_or_by_a_grammar_beside_it(tmp_path):
    older = dict.fromkeys(("a/y.tab.c", "b/names.h", "b/other.h"), 0)
    newer = dict.fromkeys(("a/grammar.y", "b/names.csv"), 10**9)
    assert outdated.pairs(tmp_path, older | newer) == [
        ("a/y.tab.c", "a/grammar.y"),
        ("b/names.h", "b/names.csv"),
    ]
    assert outdated.pairs(tmp_path, newer | dict.fromkeys(older, 10**9 - 1000)) == []


def test_an_sdists_own_times_decide(project, tmp_path):
    demo = project(MAKE, files=RULE | {"table": "2"})
    set_time(demo.folder / "value.h", -60)
    with tarfile.open(tmp_path / "demo-1.0.tar.gz", "w:gz") as archive:
        archive.add(demo.folder, "demo-1.0")
    build(tmp_path, "demo-1.0.tar.gz", answers(2))


def test_cython_translates_again_when_no_history_tells_which_is_older(project):
    script = (
        "cythonize -q -3 demo.pyx; git describe --always --dirty | grep -v dirty; module demo.c"
    )
    files = {"demo.pyx": "def answer(): return 1"}
    demo = project(script, files=files, requires=["cython"])
    demo.tfbuild(
        "run", "--py=3.11", "-o", "made", "cython", "-3", "demo.pyx", "-o", "/output/demo.c"
    )
    (demo.folder / "made/demo.c").rename(demo.folder / "demo.c")
    demo.write({"demo.pyx": "def answer(): return 2"})
    demo.commit()
    demo.wheel(answers(2))


@pytest.mark.parametrize("in_git", [True, False])
def test_what_setuptools_built_here_stays_out(project, in_git):
    demo = project("ls build > $OUT/seen; module demo.c", files={".gitignore": ""})
    if in_git:
        demo.commit()
    demo.write(
        {"build/lib.linux-x86_64-cpython-311/a.so": "", "build/lib/a.py": "", "build/mine": ""}
    )
    assert "left out what setuptools built in build/" in demo.wheel().stderr
    assert demo.members()["seen"] == b"mine\n"


def test_a_folder_without_git_keeps_its_empty_folders(project):
    demo = project("ls -d empty > $OUT/seen; module demo.c")
    (demo.folder / "empty").mkdir()
    demo.wheel()
    assert demo.members()["seen"] == b"empty\n"


def tagged(demo):
    demo.commit()
    demo.git("tag", "v1")


def state(demo):
    demo.wheel()
    return demo.members()["state"].decode().split()


def with_filter(demo, name, clean):
    demo.git("init", "-q")
    demo.git("config", f"filter.{name}.clean", clean)
    demo.write({".gitattributes": f"*.bin filter={name} -text", "data.bin": "content"})
    tagged(demo)


def test_a_clean_tag_under_a_filter_is_clean_until_it_is_edited(project, tmp_path):
    demo = project(DESCRIBE)
    with_filter(demo, "crypt", f"touch {tmp_path}/ran; base64")
    (tmp_path / "ran").unlink()
    assert state(demo) == ["clean", "v1"]
    set_time(demo.folder / "data.bin", 60)
    assert "run `git status` first" in demo.wheel().stderr
    demo.write({"data.bin": "other content"})
    assert state(demo) == ["dirty", "v1-dirty"]
    assert not (tmp_path / "ran").exists()


def test_a_git_lfs_file_is_compared_with_its_pointer(project, tmp_path):
    demo = project(DESCRIBE)
    write(tmp_path, {"pointer": POINTER.format(hashlib.sha256(b"content").hexdigest(), 7)})
    with_filter(demo, "lfs", f"cat > /dev/null; cat {tmp_path}/pointer")
    set_time(demo.folder / "data.bin", 60)
    assert state(demo) == ["clean", "v1"]


def test_line_ends_modes_and_absent_files_that_git_accepts_are_clean(project):
    files = {"text": "a\n", "sparse": "", "wheelhouse/.keep": "", ".tfbuildrc.user": ""}
    demo = project(DESCRIBE, files=files)
    demo.write({"pyproject.toml": b"\xef\xbb\xbf" + (demo.folder / "pyproject.toml").read_bytes()})
    tagged(demo)
    demo.git("config", "core.autocrlf", "true")
    demo.git("config", "core.fileMode", "false")
    demo.git("update-index", "--skip-worktree", "sparse")
    for name in ("text", "sparse"):
        (demo.folder / name).unlink()
    demo.git("checkout", "text")
    (demo.folder / "demo.c").chmod(0o755)
    assert demo.git("describe", "--tags", "--dirty") == "v1\n"
    assert state(demo) == ["clean", "v1"]


def test_a_hooks_edit_makes_the_copy_dirty(project):
    demo = project(DESCRIBE, 'before-build = "sed -i s/42/43/ demo.c"')
    tagged(demo)
    assert state(demo) == ["dirty", "v1-dirty"]


def test_a_git_lfs_pointer_is_named_and_never_shipped(project):
    demo = project("module demo.c; cp $SHIP $OUT", files={"a.bin": POINTER.format("0" * 64, 9)})
    assert "pointers in place of a.bin" in demo.wheel("--action_env=SHIP=demo.c").stderr
    run = demo.wheel("--action_env=SHIP=a.bin", status=1)
    assert "a.bin is a git-lfs pointer" in run.stderr and demo.wheels() == []


@pytest.fixture
def monorepo(tmp_path):
    top = Project(tmp_path / "top", files={"core/value.h": "#define VALUE 7", "core/n": "5"})
    script = "git describe --tags --dirty > /tmp/version; cp /project/data/file /usr/local/n $OUT; module demo.c"
    files = {"demo.c": returning("VALUE", '#include "../../core/value.h"'), "data/file": ""}
    settings = 'before-all = "cp ../../core/n {prefix}"\ntest-sources = "data"'
    inner = Project(top.folder / "bindings/python", script, settings, files)
    top.commit()
    top.git("tag", "3.1")
    return top, inner


def test_a_project_in_a_subfolder_has_its_repository_and_the_files_above(monorepo):
    top, inner = monorepo
    command = "--test-command=test -f data/file -a -f {project}/../../core/n"
    assert inner.wheel(command).target["wheel"].startswith("demo-3.1-")
    assert inner.members()["n"] == b"5"
    top.write({"core/value.h": "#define VALUE 8"})
    inner.replace("build.sh", " --dirty", "")
    inner.wheel(answers(8))


def test_two_projects_of_one_repository_get_their_own_wheels(tmp_path):
    first = Project(tmp_path / "a", files={"demo.c": returning("1")})
    second = Project(tmp_path / "b", files={"demo.c": returning("2")})
    first.git("init", "-q", tmp_path)
    first.git("add", "-A", tmp_path)
    first.git("commit", "-qm", "both")
    first.wheel(answers(1))
    second.wheel(answers(2))


def test_an_untracked_project_in_a_repository_is_told_what_it_lacks(monorepo):
    top, _ = monorepo
    assert "git tracks nothing in" in Project(top.folder / "new").wheel().stderr


def test_ignored_files_are_named_unless_they_are_litter_or_included(project):
    ignored = ["pkg/static/app.js", "named.dat", "notes.txt"]
    litter = ["build/a.txt", ".venv/pyvenv.cfg", "pkg/a.o", "pkg/a.c", "a.egg-info/b"]
    files = dict.fromkeys([*ignored, *litter, "pkg/__init__.py", "pkg/a.pyx"], "")
    patterns = "static/ *.dat *.txt build/ .venv *.o a.c *.egg-info".replace(" ", "\n")
    demo = project(files=files | {".gitignore": patterns, "MANIFEST.in": "include *.dat"})
    demo.commit()
    said = demo.wheel().stderr
    assert "warning: git ignores named.dat, pkg/static/, so" in said
    assert "left out, as git ignores it: notes.txt\n" in said
    assert "warning" not in demo.wheel("--include=pkg/static", "--include=*.dat").stderr


def test_a_missing_header_that_git_ignores_is_not_blamed_on_a_library(project):
    files = {"demo.c": module(top='#include "made.h"'), "build/made.h": ""}
    demo = project("module demo.c -Ibuild", files=files)
    demo.commit()
    assert "name it in `include`" in demo.wheel(status=1).target["failure"]["hint"]


def test_a_link_that_leaves_the_source_is_named(project, tmp_path):
    demo = project()
    write(tmp_path, {"outside": ""})
    (demo.folder / "away").symlink_to("../outside")
    (demo.folder / "near").symlink_to("demo.c")
    assert "leave the source: away -> ../outside;" in demo.wheel().stderr


@pytest.mark.parametrize("in_git", [True, False])
def test_names_and_values_that_are_not_utf_8_reach_the_build(project, tmp_path, in_git):
    name = os.fsdecode(b"caf\xe9")
    script = 'cat caf* /usr/local/caf* > $OUT/seen; echo -n "$WORD" >> $OUT/seen; module demo.c'
    demo = project(script, r'''before-all = "echo -n b > {prefix}/caf$'\\351'"''', {name: "a"})
    if in_git:
        demo.commit()
    folder = shutil.move(demo.folder, tmp_path / name)
    for reused in (False, True):
        run = build(folder, "--environment-pass=WORD", env={"WORD": name})
        assert run.target["build"]["reused"] == reused
    assert members(next(folder.glob("wheelhouse/*.whl")))["seen"] == b"abcaf\xe9"
