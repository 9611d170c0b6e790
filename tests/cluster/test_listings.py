"""Trees and offers as they travel."""

import os
import random

import pytest

from support import write
from tfbuild.cluster import transfer
from tfbuild.cluster.listings import Blobs, Damaged, Entry, files_in, listing_of
from tfbuild.cluster.worker.offer import Offer, order_for, parse_offer
from tfbuild.cluster.worker.roots import Announcement
from tfbuild.cluster.worker.step_files import Immovable, StepFiles
from tfbuild.toolchain.root import Mount

pytestmark = pytest.mark.quick

NAMES = ("a", "b c", "-d", "\n", "é", os.fsdecode(b"\xff"), ".e")


def random_tree(top, generator):
    folders = [top]
    top.mkdir()
    for _ in range(30):
        path = generator.choice(folders) / generator.choice(NAMES)
        if os.path.lexists(path):
            continue
        kind = generator.choice(["file", "file", "folder", "link"])
        if kind == "folder":
            path.mkdir()
            folders.append(path)
        elif kind == "link":
            path.symlink_to(generator.choice(["/etc", "..", "absent"]))
        else:
            path.write_bytes(generator.randbytes(generator.choice([0, 1, 64, 65, 300])))
            path.chmod(generator.choice([0o644, 0o755, 0o400]))
            os.utime(path, ns=(0, generator.randrange(10**18)))
    return listing_of(top)


def carry(listing, source, destination, change=bytes):
    paths = {entry.content: source / entry.name for entry in files_in(listing)}
    blobs = Blobs(destination.with_name("blobs"))
    destination.mkdir()
    transfer.fetch(
        listing, lambda batch: change(transfer.read(batch, paths.get)), blobs, destination.parent
    )
    blobs.unpack(listing, destination)
    return blobs


@pytest.mark.parametrize("seed", range(10))
def test_a_tree_arrives_with_its_links_modes_and_times(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(transfer, "_BATCH_BYTES", 64)
    listing = random_tree(tmp_path / "old", random.Random(seed))
    carry(listing, tmp_path / "old", tmp_path / "new")
    assert listing_of(tmp_path / "new") == listing


def test_a_changed_byte_is_noticed_on_the_way_and_in_the_store(tmp_path):
    listing = listing_of(write(tmp_path / "old", {"wheel": "content"}))
    with pytest.raises(Damaged):
        carry(listing, tmp_path / "old", tmp_path / "first", bytes.upper)
    blobs = carry(listing, tmp_path / "old", tmp_path / "second")
    blobs.path(listing[0].content).write_text("Content")
    with pytest.raises(Damaged):
        blobs.unpack(listing, tmp_path / "first")
    assert blobs.lacking([listing[0].content])


@pytest.mark.parametrize("name", ["../out", "/out", "link/out", "..", "", "absent/out"])
def test_a_listing_cannot_lead_outside_its_folder(tmp_path, name):
    (tmp_path / "top").mkdir()
    listing = [Entry("link", "link", str(tmp_path)), Entry(name, "folder")]
    with pytest.raises(Damaged):
        Blobs(tmp_path / "blobs").unpack(listing, tmp_path / "top")
    assert os.listdir(tmp_path) == ["top"]


@pytest.mark.parametrize("seed", range(5))
def test_an_offer_is_read_back_and_any_other_bytes_are_a_value_error(seed):
    generator = random.Random(seed)
    command, preprocess, files = (
        generator.choices(["", "3", *NAMES], k=generator.randrange(4)) for _ in range(3)
    )
    words = [
        2,
        "/tmp",
        7,
        len(command),
        *command,
        1,
        "A=b=c",
        "proof",
        len(preprocess),
        *preprocess,
        len(files),
        *files,
    ]
    message = b"".join(os.fsencode(str(word)) + b"\0" for word in words)
    assert parse_offer(message) == Offer(
        "/tmp", 7, command, {"A": "b=c"}, "proof", preprocess, files
    )
    for _ in range(300):
        changed = bytearray(message[: generator.randrange(1, len(message))])
        changed[generator.randrange(len(changed))] = generator.choice(b"\0-19x")
        try:
            assert isinstance(parse_offer(bytes(changed)), Offer)
        except ValueError:
            continue


@pytest.fixture
def step_files(tmp_path):
    write(
        tmp_path, {"project/src/a.h": "own", "host/a.h": "the host's", "step/enter.sh": "TOKEN=1"}
    )
    mounts = {
        "/project": Mount(tmp_path / "project", True),
        "/run/tfbuild": Mount(tmp_path / "step", True),
    }
    return StepFiles(Announcement(None, {}, mounts, {}))


def test_an_order_has_no_passed_variable_and_no_file_of_the_host(step_files, tmp_path):
    (tmp_path / "project/out").symlink_to(tmp_path / "host")
    variables = {"PATH": "/bin", "BUILD_TOKEN": "secret"}
    offer = Offer("/project", 1, ["gcc"], variables, "", [], ["src/a.h", "out/a.h"])
    order = order_for(offer, step_files, Blobs(tmp_path / "blobs"), tmp_path, {})
    assert [entry.name for entry in files_in(order.files)] == ["project/src/a.h"]
    assert "secret" not in repr(order)


def test_a_folder_that_becomes_a_link_meanwhile_is_neither_read_nor_written(step_files, tmp_path):
    step_files.choose("/project/src/a.h")
    (tmp_path / "project/src").rename(tmp_path / "project/moved")
    (tmp_path / "project/src").symlink_to(tmp_path / "host")
    with pytest.raises(Immovable):
        step_files.listing(Blobs(tmp_path / "blobs"), tmp_path, {})
    with pytest.raises((Immovable, NotADirectoryError)):
        step_files.put("/project/src/a.o", tmp_path / "step/enter.sh")
    assert os.listdir(tmp_path / "host") == ["a.h"]
