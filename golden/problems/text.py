"""A problem file as numbered lines of words."""

import math
from pathlib import Path

from ..errors import InputError

Line = tuple[int, list[str]]


def read_lines(path: Path) -> list[Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as such") from None
    return [(number, words) for number, line in enumerate(text.splitlines(), 1) if (words := line.split())]


def numbers(line: Line, counts: tuple[int, ...], expected: str) -> list[float]:
    """The line's finite numbers, of which there must be one of `counts`, if any are given."""
    try:
        values = [float(word) for word in line[1]]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)) or (counts and len(values) not in counts):
        raise InputError(f"line {line[0]}: expected {expected}, not {' '.join(line[1])[:60]!r}")
    return values
