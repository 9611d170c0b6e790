"""A large tree's kept hashes and copies give what reading and copying it anew would."""

import mmap
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import require, write
from tfbuild.cache import Cache
from tfbuild.cache.change_times import has_reliable_change_times, wait_for_tick
from tfbuild.cache.prune import prune
from tfbuild.project import copies, snapshot, source_files
from tfbuild.project.git import Git
from tfbuild.project.source import open_source
from tfbuild.util.trees import remove, walk

pytestmark = pytest.mark.quick
NAMES = [f"{a}/{b}/{c}" for a in "ab" for b in "cd" for c in ("e", "f", "g/h\udcff")] + ["i", "a/j"]


@pytest.fixture(autouse=True)
def every_tree_is_large(monkeypatch, tmp_path):
    monkeypatch.setattr(snapshot, "_LARGE", 0)
    with Cache(tmp_path / "cache") as cache:
        require(has_reliable_change_times(cache), "the temporary folder's change times are coarse")


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "source", dict.fromkeys(NAMES, "0"))


def one_run(source, step=lambda copy: None, reuses=True):
    """What a step sees."""
    with Cache(source.with_name("cache")) as cache:
        wait_for_tick(cache)
        taken = snapshot.Snapshot(open_source(source, cache), (), (), None, cache, reuses=reuses)
        copy = cache.folder()
        taken.freeze().copy_to(copy)
        seen = taken.digest, described(copy)
        step(copy)
        taken.freeze().release(copy)
        taken.close()
        return seen


def described(folder):
    found = {}
    for name in walk(folder, empty_folders=True):
        path = folder / name
        status, modes = (
            path.lstat(),
            [each.stat().st_mode for each in path.parents[: name.count("/")]],
        )
        if path.is_symlink():
            found[name] = (modes, os.readlink(path))
        elif path.is_file():
            found[name] = (
                modes,
                status.st_mode,
                status.st_mtime_ns,
                status.st_nlink,
                path.read_bytes(),
            )
        else:
            found[name] = (modes, status.st_mode)
    return found


def change_something(folder, chance, outside):
    files = [folder / name for name in walk(folder)]
    files = [path for path in files if not path.is_symlink() and path.stat().st_size]
    if len(files) < 2:
        return write(folder, {f"new{chance.random()}/{name}": "0" for name in NAMES})
    path, other = chance.sample(files, 2)
    new = path.with_name(f"n{chance.random()}")

    def rewrite_unseen():
        before = path.stat()
        path.write_bytes(chance.randbytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def write_mapped():
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            content[0] ^= 1

    def swap():
        for old, now in ((path, new), (other, path), (new, other)):
            old.rename(now)

    def move_folder_behind_link():
        if path.parent != folder:
            moved = path.parent.rename(outside / new.name)
            path.parent.symlink_to(moved)

    changes = [rewrite_unseen, write_mapped, swap, move_folder_behind_link, path.unlink, new.mkdir]
    changes += [
        lambda: new.write_text("new"),
        lambda: new.hardlink_to(path),
        lambda: new.symlink_to(path.name),
        lambda: path.chmod(0o755),
        lambda: path.parent.chmod(0o700),
        lambda: os.utime(path, (0, chance.randrange(10**9))),
        lambda: (path.unlink(), write(path, {"inner": "1"})),
    ]
    return chance.choice(changes)()


@pytest.mark.parametrize("seed", range(4))
def test_whatever_users_and_builds_change_the_copy_is_a_fresh_one(source, tmp_path, seed):
    chance, outside = random.Random(seed), tmp_path / "outside"
    outside.mkdir()

    def change(folder):
        for _ in range(chance.randrange(3)):
            change_something(folder, chance, outside)
        left[:] = [described(outside)]

    left = []
    for _ in range(25):
        change(source)
        assert one_run(source, reuses=False) == one_run(source, change)
        assert described(outside).keys() == left[0].keys()


def git(folder, *words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def git_status_of_a_copy(source):
    with Cache(source.with_name("cache")) as cache:
        wait_for_tick(cache)
        program = Git(Path(shutil.which("git")))
        opened = open_source(source, cache)
        taken = snapshot.Snapshot(opened, (), (), lambda: program, cache, reuses=True)
        copy = cache.folder()
        taken.freeze().copy_to(copy)
        (copy / ".git/objects/info/alternates").write_text(f"{source}/.git/objects\n")
        status = git(copy, "status", "--porcelain").decode()
        taken.close()
        return status


def test_git_sees_each_edit_with_a_kept_index(source):
    write(source, {"crlf": "0\r\n"})
    git(source, "init", "-q")
    git(source, "add", ".")
    git(source, "commit", "-qm", "first")
    assert git_status_of_a_copy(source) == ""
    write(source, {"i": "1"})  # the size stays
    assert git_status_of_a_copy(source) == " M i\n"
    write(source, {"i": "0", "a/j": "1"})
    assert git_status_of_a_copy(source) == " M a/j\n"
    git(source, "add", "a/j")
    (source / "i").unlink()
    assert git_status_of_a_copy(source) == "M  a/j\n D i\n"
    write(source, {".gitattributes": "crlf text"})
    (source / "crlf").touch()
    assert git_status_of_a_copy(source) == "M  a/j\n M crlf\n D i\n?? .gitattributes\n"


def test_only_an_edited_file_is_read_and_copied(source, monkeypatch):
    one_run(source)
    (source / "a/c/e").write_text("1")
    read, copied = [], []
    real_read, real_copy = source_files._read, copies._copy_file
    monkeypatch.setattr(source_files, "_read", lambda *a: read.append(a[0]) or real_read(*a))
    monkeypatch.setattr(copies, "_copy_file", lambda *a: copied.append(a[0]) or real_copy(*a))
    one_run(source)
    assert len(copied) == 2 and all(path.endswith("/a/c/e") for path in (*read, *copied))


def test_what_a_step_adds_is_not_kept_and_pruning_takes_the_rest(source, tmp_path):
    one_run(source, lambda copy: write(copy, {"build/token": "", "a/c/token": ""}))
    kept = [Path(name).name for name in walk(tmp_path / "cache/copies")]
    assert "token" not in kept and kept.count("i") == 2
    with Cache(tmp_path / "cache") as cache:
        assert {each.kind for each in prune(cache, 0)} == {"copies", "file-hashes"}


@pytest.mark.parametrize("damage", ["records", "trees", "restored"])
def test_a_damaged_or_restored_cache_does_no_harm(source, tmp_path, damage):
    expected, cache = one_run(source), tmp_path / "cache"
    if damage == "records":
        for path in (*cache.glob("copies/*/*/record"), *cache.glob("file-hashes/*")):
            path.write_bytes(path.read_bytes().replace(b"-5f", b"-00"))
    elif damage == "trees":
        for path in cache.glob("copies/*/*/tree"):
            remove(path)
    else:
        shutil.copytree(cache.rename(tmp_path / "saved"), cache)
    assert one_run(source) == expected


def test_a_filesystem_is_trusted_only_if_it_notices_a_mapped_write():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, Cache(Path(folder)) as cache:
        path = write(Path(folder), {"file": "0"}) / "file"
        before = path.stat().st_ctime_ns
        wait_for_tick(cache)
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            content[0] ^= 1
        assert has_reliable_change_times(cache) == (path.stat().st_ctime_ns > before)
