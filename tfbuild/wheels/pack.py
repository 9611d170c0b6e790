"""Zips a folder into a wheel with a fresh RECORD: `pack.py FOLDER WHEEL EPOCH`.

It runs in the sandbox on the pinned Python, as the bytes depend on the zlib that compresses them.
So it stands alone, and works on every Python that tfbuild builds for.
"""

import base64
import csv
import hashlib
import io
import os
import sys
import time
import zipfile

_ZIP_EPOCH = 315532800


def _members(folder: str) -> list[str]:
    names = [
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, _, files in os.walk(folder)
        for name in files
    ]
    # Metadata goes last, where installers can fetch it with one range request.
    return sorted(names, key=lambda name: (name.split("/")[0].endswith(".dist-info"), name))


def _entry(name: str, epoch: int, executable: bool = False) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.gmtime(max(epoch, _ZIP_EPOCH))[:6])
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = (0o100755 if executable else 0o100644) << 16
    return entry


def _add(archive: zipfile.ZipFile, path: str, name: str, epoch: int) -> tuple[str, str, str]:
    status = os.stat(path)
    entry = _entry(name, epoch, bool(status.st_mode & 0o100))
    entry.file_size = status.st_size  # tells zipfile when ZIP64 is needed
    hasher = hashlib.sha256()
    with open(path, "rb") as source, archive.open(entry, "w") as output:
        while block := source.read(1 << 20):
            hasher.update(block)
            output.write(block)
    encoded = base64.urlsafe_b64encode(hasher.digest()).rstrip(b"=").decode()
    return name, f"sha256={encoded}", str(status.st_size)


def pack(folder: str, wheel: str, epoch: int) -> None:
    """Members get a fixed order and mode, and `epoch` as their time."""
    record = next(name for name in os.listdir(folder) if name.endswith(".dist-info")) + "/RECORD"
    table = io.StringIO()
    rows = csv.writer(table, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in _members(folder):
            if name not in (record, record + ".jws", record + ".p7s"):
                rows.writerow(_add(archive, os.path.join(folder, name), name, epoch))
        rows.writerow((record, "", ""))
        archive.writestr(_entry(record, epoch), table.getvalue())


if __name__ == "__main__":
    pack(sys.argv[1], sys.argv[2], int(sys.argv[3]))
