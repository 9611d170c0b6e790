"""Entries are checked before they are used."""

import os

import pytest

from support import write
from tfbuild.cache import Cache, listing

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("damage", ["same size and time", "added", "removed", "listing"])
@pytest.mark.parametrize("is_settled", [False, True])
def test_a_damaged_entry_is_made_again(tmp_path, damage, is_settled):
    def get():
        with Cache(tmp_path) as cache:
            return cache.get("layers", "key", lambda folder: write(folder, {"file": "right"}))

    folder = get()
    # Only from the next tick of the clock on does a listing go by its folders' times.
    while is_settled and b'"./"' not in get().with_name(listing.NAME).read_bytes():
        continue
    status = (folder / "file").stat()
    if damage == "added":
        write(folder, {"more": ""})
    elif damage == "removed":
        (folder / "file").unlink()
    elif damage == "listing":
        folder.with_name(listing.NAME).write_bytes(b'[["\xff", 1]]')
    while (
        damage == "same size and time"
        and (folder / "file").stat().st_ctime_ns == status.st_ctime_ns
    ):
        write(folder, {"file": "wrong"})
        os.utime(folder / "file", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert {path.name: path.read_text() for path in get().iterdir()} == {"file": "right"}


def test_a_restored_entry_gets_its_times_back(tmp_path):
    with Cache(tmp_path) as cache:
        file = cache.get("sources", "key", lambda folder: write(folder, {"file": ""})) / "file"
    made = file.stat().st_mtime_ns
    os.utime(file, (5, 5))
    with Cache(tmp_path) as cache:
        assert cache.find("sources", "key") and file.stat().st_mtime_ns == made


def test_a_run_can_have_an_entry_checked_again(tmp_path):
    with Cache(tmp_path) as cache:
        folder = cache.get("layers", "key", lambda folder: write(folder, {"file": "right"}))
        write(folder, {"file": "changed"})
        assert cache.find("layers", "key") == folder
        cache.check_again()
        assert cache.find("layers", "key") is None
