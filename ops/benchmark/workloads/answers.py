"""Compares the rows that two engines gave for one SQL query."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from .. import BenchmarkError
from . import close

Cell = datetime | str | float | None
Rows = list[list[Cell]]


def comparable(rows: Iterable[Sequence[Any]], is_ordered: bool) -> Rows:
    """Times come first in each row, since engines place them differently in `SELECT *`.

    Rows with no order are sorted, so a query must select its keys before any float that it works
    out: the last digits of those differ.
    """
    found = [sorted(map(plain, row), key=lambda c: not isinstance(c, datetime)) for row in rows]
    if not is_ordered:
        found.sort(key=lambda row: [(cell is None, cell) for cell in row])
    return found


def plain(cell: Any) -> Cell:
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=UTC)
    if isinstance(cell, str):
        return datetime.fromisoformat(cell) if cell.endswith("Z") else cell
    return cell if cell is None or isinstance(cell, int) else float(cell)


def agree(found: Cell, expected: Cell) -> bool:
    if isinstance(found, int | float) and isinstance(expected, int | float):
        are_whole = isinstance(found, int) and isinstance(expected, int)
        return found == expected if are_whole else close(found, expected)
    return found == expected


def check(found: Rows, expected: Rows, referee: str) -> None:
    if len(found) != len(expected):
        raise BenchmarkError(f"wrong answer: {len(found)} rows; {referee} has {len(expected)}")
    for row, right in zip(found, expected, strict=True):
        if len(row) != len(right) or not all(map(agree, row, right)):
            raise BenchmarkError(f"wrong answer: the row {row}; {referee} has {right}")
