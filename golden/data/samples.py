"""Picks a sheet's input and target columns, and finds the same inputs again in a later file."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    from .sheet import Sheet

Column = str | int


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")


def find_column(sheet: "Sheet", column: Column) -> int:
    """A column's position, from its name or its 0-based index."""
    if isinstance(column, str):
        alike = sheet.places.get(column.strip().casefold(), [])
        for found in ([index for index in alike if sheet.names[index] == column.strip()], alike):
            if len(found) > 1:
                raise InputError(f"{sheet.where} has {len(found)} columns named {column!r}; rename one")
            if found:
                return found[0]
    if str(column).removeprefix("-").isdecimal() and -len(sheet.kinds) <= int(column) < len(sheet.kinds):
        return int(column) % len(sheet.kinds)
    known = f"{_listed(sheet.names)} or " if sheet.names else ""
    raise InputError(f"{sheet.where} has no column {column!r}; use {known}an index from 0 to {len(sheet.kinds) - 1}")


def _numeric(sheet: "Sheet") -> list[int]:
    """The numeric columns, less the unnamed first one in which pandas numbers the rows."""
    first = 1 if sheet.names and not sheet.names[0] else 0
    return [column for column in range(first, len(sheet.kinds)) if sheet.kinds[column] == "number"]


@dataclass(frozen=True)
class Columns:
    """Where the inputs lay in the file that a design was built from, and their names if it had any."""

    names: tuple[str, ...]
    positions: tuple[int, ...]
    width: int

    @property
    def titles(self) -> tuple[str, ...]:
        return self.names or tuple(f"input {index}" for index in range(len(self.positions)))

    def locate(self, sheet: "Sheet") -> list[int]:
        """The positions of the same inputs in another sheet: by name where both have names."""
        absent = [name for name in self.names if name.casefold() not in sheet.places]
        if len(absent) < len(self.names) and sheet.names != self.names:
            if absent:
                raise InputError(f"{sheet.where} lacks the input columns {_listed(absent)}")
            return [find_column(sheet, name) for name in self.names]
        if len(sheet.kinds) == len(self.positions) and (self.width > len(self.positions) or sheet.names == self.names):
            return list(range(len(sheet.kinds)))
        numeric = _numeric(sheet)
        if len(sheet.kinds) == self.width and all(sheet.kinds[column] != "text" for column in self.positions):
            return list(self.positions)
        if len(numeric) == len(self.positions):
            return numeric
        raise InputError(
            f"{sheet.where} has {len(numeric)} numeric columns and the design takes {len(self.positions)} inputs; "
            f"give the inputs alone, or the {self.width} columns of the file that it was built from"
        )


@dataclass(frozen=True, eq=False)
class Samples:
    """Complete rows of inputs, their targets (floats, strings or None) and what was left out."""

    rows: np.ndarray
    targets: np.ndarray
    columns: Columns
    target_names: tuple[str, ...]
    notes: tuple[str, ...]
    numbers: np.ndarray
    """Each row's place among the file's data rows, from 0."""
    time_order: bool | None
    """Whether the first column of dates rises; None if there is none."""


def _time_order(texts: np.ndarray) -> bool | None:
    import pandas as pd

    for cells in texts.T:
        cells = [cell for cell in cells if cell is not None]
        if cells and re.match(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}", cells[0]):
            # 01/02 may be either way round; the rows are in order if one reading says so.
            with warnings.catch_warnings(action="ignore"):
                readings = [
                    pd.to_datetime(pd.Series(cells), errors="coerce", dayfirst=first, utc=True)
                    for first in (False, True)
                ]
            return any(times.notna().all() and times.is_monotonic_increasing for times in readings)
    return None


def read_samples(
    data: Any,
    target: Any = (),
    inputs: Sequence[Column] = (),
    input_count: int | None = None,
    model_inputs: Sequence[str] = (),
) -> Samples:
    """Reads `data`. `target` names columns of it, or is an array with one entry per row."""
    from .sheet import open_sheet

    sheet = open_sheet(data)
    given = np.asarray(target, object).reshape(len(target), -1) if hasattr(target, "shape") else None
    wanted = [] if given is not None or target is None else [target] if isinstance(target, Column) else target
    targets = [find_column(sheet, column) for column in wanted]
    if not inputs and set(model_inputs) & set(sheet.names):
        inputs = model_inputs
    chosen = [find_column(sheet, column) for column in inputs] or [c for c in _numeric(sheet) if c not in targets]
    if both := set(chosen) & set(targets):
        raise InputError(f"{sheet.title(min(both))} is both an input and a target")
    others = sorted(set(range(len(sheet.kinds))) - {*chosen, *targets})
    unused = [] if inputs else [sheet.title(column) for column in others]
    notes = [f"ignored columns that are not numeric inputs: {_listed(unused)}"] if unused else []
    if not chosen or input_count not in (None, len(chosen)):
        raise InputError(
            f"the model takes {input_count or 'numeric'} inputs, but {sheet.where} gives {len(chosen)}"
            + (f" (not numeric: {_listed(unused)})" if unused else "")
            + "; name label columns with --target, or list the inputs with --inputs"
        )
    texts = [column for column in others if sheet.kinds[column] == "text"]
    blocks = [(rows, *np.split(cells, [len(targets)], axis=1)) for rows, cells in sheet.blocks(chosen, targets + texts)]
    dates = np.concatenate([block[2] for block in blocks] or [np.empty((0, 0))])
    rows = np.concatenate([block[0] for block in blocks] or [np.empty((0, len(chosen)))])
    complete = ~np.isnan(rows).any(axis=1)
    if not complete.any():
        raise InputError(f"{sheet.where} has no row with all of its inputs filled in")
    labels = np.concatenate([block[1] for block in blocks]) if given is None else given
    if len(labels) != len(rows):
        raise InputError(f"{len(labels)} targets were given for {len(rows)} rows")
    if not complete.all():
        notes.append(f"left out {np.count_nonzero(~complete)} of {len(rows)} rows that have missing inputs")
        rows, labels = rows[complete], labels[complete]
    names = tuple(sheet.names[column] for column in chosen) if sheet.names else ()
    columns = Columns(names, tuple(chosen), len(sheet.kinds))
    return Samples(
        rows,
        labels,
        columns,
        tuple(map(sheet.title, targets)),
        tuple(notes),
        np.flatnonzero(complete),
        _time_order(dates),
    )
