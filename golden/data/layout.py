"""Works out how a delimited text file is laid out, from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from ..errors import InputError

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "None", "#N/A", "?", "-", "<NA>")
SPACES = " "
_DELIMITERS = ("\t", ";", ",", "|", SPACES)
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    first_row: int
    """How many records come before the data."""
    names: tuple[str, ...]
    """Empty when there is no header."""
    kinds: tuple[str, ...]
    """Per column: "number", "text" or "empty"."""


def split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]


def is_blank(row: list[str]) -> bool:
    """Whether a row is empty or a comment."""
    return not any(row) or (row[0].startswith("#") and row[0] not in MISSING)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _used(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _delimiter(lines: list[str]) -> str:
    def merit(delimiter: str) -> tuple[bool, float]:
        rows = [row for row in split(lines[-20:], delimiter) if not is_blank(row)]
        cells = [cell for row in rows for cell in row if cell not in MISSING]
        numbers = sum(map(_is_number, cells))
        several = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return several and numbers > 0, numbers / max(len(cells), 1)

    best = max(_DELIMITERS, key=merit)
    return best if merit(best)[0] else "\t"


def _kinds(rows: list[list[str]], width: int) -> tuple[str, ...]:
    def kind(column: int) -> str:
        cells = [row[column] for row in rows if column < len(row) and row[column] not in MISSING]
        return "empty" if not cells else "number" if 2 * sum(map(_is_number, cells)) >= len(cells) else "text"

    return tuple(kind(column) for column in range(width))


def _is_data(row: list[str], kinds: tuple[str, ...]) -> bool:
    cells = [cell for cell, kind in zip(row, kinds, strict=False) if kind == "number"]
    numbers = sum(map(_is_number, cells))
    words = sum(cell not in MISSING for cell in cells) - numbers
    gaps = not words and any(cell not in ("", "-") for cell in cells)  # dashes alone are a row of units
    return not is_blank(row) and (numbers > words or gaps)


def _counts_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes for unnamed columns."""
    numbers = [cell for cell in rows[0] if _is_number(cell)]
    fractions = any(re.search(r"\d[.,]\d", cell) for row in rows[1:] for cell in row)
    return numbers == [str(k) for k in range(len(numbers))] and len(numbers) > (1 if fractions else 4)


def _decimal(rows: list[list[str]], kinds: tuple[str, ...], delimiter: str, where: str) -> str:
    cells = [cell for row in rows for cell, kind in zip(row, kinds, strict=False) if kind == "number"]
    commas, points = ([cell for cell in cells if mark in cell and _is_number(cell)] for mark in ",.")
    if len(commas) <= len(points) and (delimiter != ";" or not commas or not all(map(_GROUPED.fullmatch, points))):
        return "."
    if delimiter != ";" and all(map(_GROUPED.fullmatch, commas)):
        raise InputError(
            f"{where}: {commas[0]!r} could hold a decimal comma or a thousands separator; "
            "save numbers with a decimal point and no grouping"
        )
    return ","


def detect(lines: list[str], where: str) -> Layout:
    delimiter = _delimiter(lines)
    rows = split(lines, delimiter)
    filled = [row for row in rows if not is_blank(row)]
    if not filled:
        raise InputError(f"{where} is empty")
    body = filled[min(len(filled) // 2, 20) :]  # safely past any title and header
    width = max(map(_used, body))
    length = Counter(map(len, body)).most_common(1)[0][0]
    kinds = _kinds(body, min(width, length))
    first = next((k for k, row in enumerate(rows) if _is_data(row, kinds)), None)
    if first is None:
        raise InputError(f"{where} has no rows of numbers")
    if _counts_columns(rows[first:]):
        first += 1
    # A title fills few cells; a header fills all but perhaps the first. Units may follow the header.
    headers = [row for row in rows[:first] if len(row) >= len(kinds) and all(row[1 : len(kinds)]) and any(row)]
    headers = [row for row in headers if not is_blank(row)] or [
        [cell for cell in (row[0].lstrip("# "), *row[1:]) if cell] for row in headers[-1:]
    ]
    headers = [row for row in headers if len(kinds) <= _used(row) <= length] or [
        row for row in headers[-1:] if _used(row) > length and not is_blank(rows[first - 1])
    ]
    names = headers[-1 if len(kinds) == 1 else 0] if headers else []
    if _used(names) > length:
        raise InputError(f"{where}: the header has {_used(names)} columns but the rows have {length}")
    if names:
        first = max(k for k, row in enumerate(rows[:first]) if not any(map(_is_number, row)) or row is names) + 1
    data = [row for row in rows[first:] if not is_blank(row)]
    kinds = _kinds(data, max(len(kinds), _used(names)))
    return Layout(delimiter, _decimal(data, kinds, delimiter, where), first, tuple(names[: len(kinds)]), kinds)
