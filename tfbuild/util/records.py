"""A wheel's RECORD file."""

import csv
import io


def parse_record(data: bytes) -> list[tuple[str, str, str]]:
    """Each row's path, hash and size. Raises ValueError if the rows are anything else."""
    # Slow to import, and a run that reuses its wheels reads no RECORD.
    from installer.records import InvalidRecordEntry, parse_record_file

    lines = [line for line in io.StringIO(data.decode(), newline="") if line.strip("\r\n")]
    try:
        return list(parse_record_file(lines))
    except (InvalidRecordEntry, csv.Error) as error:
        raise ValueError(str(error)) from None
