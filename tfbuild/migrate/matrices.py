"""The rows of a job's matrix, as GitHub makes them."""

from itertools import islice, product
from typing import Any

from tfbuild.migrate.expressions import Unknown

Row = dict[str, Any]
_MAX_ROWS = 10_000  # before `exclude`; GitHub runs 256


def matrix_rows(matrix: object) -> list[Row]:
    """One empty row for a job without a matrix. Raises Unknown if another job computes it."""
    if not isinstance(matrix, dict) or not all(isinstance(each, list) for each in matrix.values()):
        raise Unknown(str(matrix))
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    combinations = islice(product(*axes.values()), _MAX_ROWS) if axes else ()
    rows = [dict(zip(axes, values, strict=True)) for values in combinations]
    excluded = matrix.get("exclude", [])
    rows = [row for row in rows if not any(_has(row, entry) for entry in excluded)]
    added = []
    for entry in matrix.get("include", []):
        if not isinstance(entry, dict):
            raise Unknown(str(entry))
        # An entry extends each row whose own values it would not change.
        fitting = [
            row for row in rows if all(row[key] == entry[key] for key in entry if key in axes)
        ]
        for row in fitting:
            row.update(entry)
        if not fitting:
            added.append(entry)
    return rows + added if matrix else [{}]


def _has(value: object, part: object) -> bool:
    if isinstance(value, dict) and isinstance(part, dict):
        return all(_has(value.get(key), item) for key, item in part.items())
    return value == part
