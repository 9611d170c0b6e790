"""Archives that are corrupt, hostile or too large are refused."""

import io
import random
import struct
import tarfile
import zipfile

import pytest

from support import make_wheel, tfbuild
from tfbuild import archives

pytestmark = pytest.mark.quick


def tar_of(path, *entries):
    with tarfile.open(path, "w:gz") as archive:
        for name, link in entries:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (
                (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            )
            archive.addfile(member, io.BytesIO())
    return path


@pytest.mark.parametrize(
    "entries",
    [
        [("../outside", "")],
        [("/outside", "")],
        [("a/link", "../../outside")],
        [("a/link", "."), ("a/link/x", "")],
    ],
)
def test_sdist_members_stay_in_their_folder(tmp_path, entries):
    sdist = tar_of(tmp_path / "demo-1.tar.gz", *entries)
    message = tfbuild("wheel", sdist, cwd=tmp_path, status=2).stderr
    assert "leaves the archive's folder" in message or "behind a link" in message


def cut_short(path):
    path.write_bytes(path.read_bytes()[:300])
    return path


def test_a_cut_sdist_is_named(tmp_path):
    sdist = tar_of(tmp_path / "demo-1.tar.gz", *((f"a/{number}", "") for number in range(200)))
    run = tfbuild("wheel", cut_short(sdist), cwd=tmp_path, status=2)
    assert "demo-1.tar.gz: corrupt archive" in run.stderr


@pytest.mark.parametrize("command", ["verify", "test"])
def test_a_cut_wheel_is_named(tmp_path, command):
    wheel = make_wheel(tmp_path, tag="cp311-cp311-manylinux_2_28_x86_64")
    run = tfbuild(command, cut_short(wheel), cwd=tmp_path, status=1)
    assert "corrupt archive" in run.stdout + run.stderr


def test_a_zips_index_is_counted_whatever_it_claims(tmp_path):
    index = (b"PK\1\2" + bytes(42)) * (archives.MAX_MEMBERS + 1)
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(index), 0, 0)
    (tmp_path / "many.zip").write_bytes(index + end)
    with pytest.raises(archives.BadArchive, match="over the limit of 250,000 members"):
        archives.extract(tmp_path / "many.zip", tmp_path / "out")


def test_a_zips_oversized_index_is_not_read(tmp_path):
    size = 100 * 10**6
    with (tmp_path / "large.zip").open("wb") as file:
        file.seek(size)
        file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0))
    with pytest.raises(archives.BadArchive, match="over the limit"):
        archives.extract(tmp_path / "large.zip", tmp_path / "out")


def test_a_tars_oversized_extended_header_is_not_read(tmp_path):
    """This needs a private method of tarfile, so it also shows that Python still calls that."""
    member = tarfile.TarInfo("a")
    member.pax_headers = {"comment": "x" * 2 * 10**6}
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("first"))
        archive.addfile(member)
    with pytest.raises(archives.BadArchive, match="oversized header"):
        archives.extract(tmp_path / "a.tar.gz", tmp_path / "out")


def test_a_wheel_member_that_leaves_its_folder(tmp_path):
    wheel = make_wheel(tmp_path)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("../outside.py", "")
    assert "../outside.py leaves" in tfbuild("verify", wheel, cwd=tmp_path, status=1).stdout


def test_claimed_sizes_and_counts_are_refused_before_anything_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w") as archive:
        archive.writestr("large", "")
        archive.getinfo("large").file_size = archives.MAX_BYTES + 1
    end = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, 10**7, 10**7, 0, 0)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, 0, 1)
    (tmp_path / "many.zip").write_bytes(end + locator + b"PK\5\6" + bytes(18))
    header = tarfile.TarInfo("large")
    header.size = archives.MAX_BYTES + 1
    (tmp_path / "large.tar").write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    for name in ("large.zip", "many.zip", "large.tar"):
        with pytest.raises(archives.BadArchive, match="over the limit"):
            archives.extract(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_random_damage_never_crashes_extraction(tmp_path, name):
    whole = (
        make_wheel(tmp_path)
        if name == "a.zip"
        else tar_of(tmp_path / name, ("a/b", ""), ("a/c", "b"))
    )
    chance, original, refused = random.Random(2), whole.read_bytes(), 0
    for number in range(300):
        data = bytearray(original)
        data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / name).write_bytes(data)
        (tmp_path / str(number)).mkdir()
        try:
            archives.extract(tmp_path / name, tmp_path / str(number))
        except archives.BadArchive:
            refused += 1
    assert refused > 50
