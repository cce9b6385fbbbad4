"""A table from a file or from memory, read a block of rows at a time."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ..errors import InputError
from .images import IMAGE_SUFFIXES, read_images
from .layout import MISSING, SPACES, detect, is_blank, split

_CELLS_PER_BLOCK = 1 << 20
_SAMPLE_CHARACTERS = 1 << 17


class Sheet:
    """Columns by position. `names` is empty without a header; `kinds` are "number", "text" or "empty"."""

    where: str
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    decimal = "."
    row_word = "row"

    def _frames(self) -> Iterator[pd.DataFrame]:
        """Blocks of rows, indexed by the number that a message would give them."""
        raise NotImplementedError

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The columns of each name, whatever its case."""
        places: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            places.setdefault(name.casefold(), []).append(column)
        return places

    def title(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column}"

    def blocks(self, inputs: Sequence[int], targets: Sequence[int] = ()) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Inputs as floats, NaN where missing; and targets as objects: floats, strings or None."""
        for frame in self._frames():
            chosen = frame[list(inputs)]
            if any(dtype.kind not in "fiub" for dtype in chosen.dtypes):
                chosen = pd.concat([self._numbers(frame[column]) for column in inputs], axis=1)
            rows = chosen.to_numpy(np.float64, na_value=np.nan)
            if np.isinf(rows).any():
                row, column = np.argwhere(np.isinf(rows))[0]
                raise self._bad_cell(frame.index[row], inputs[column], "is infinite")
            labels = np.empty((len(frame), len(targets)), object)
            for place, column in enumerate(targets):
                cells = self._numbers(frame[column]) if self.kinds[column] == "number" else _text(frame[column])
                labels[:, place] = cells.astype(object).where(cells.notna(), None)
            yield rows, labels

    def _numbers(self, cells: pd.Series) -> pd.Series:
        if cells.dtype.kind in "fiub":
            return cells.astype(np.float64)
        text = _text(cells)
        # Swapping the marks makes a stray point in a decimal-comma file fail rather than pass.
        marks = str.maketrans(f"{self.decimal}.", f".{self.decimal}")
        numbers = pd.to_numeric(text.str.translate(marks).astype(object), errors="coerce")
        if len(bad := text[numbers.isna() & text.notna()]):
            raise self._bad_cell(bad.index[0], cells.name, f"holds {bad.iloc[0]!r}, which is not a plain number")
        return numbers.astype(np.float64)

    def _bad_cell(self, row: int, column: int, fault: str) -> InputError:
        return InputError(f"{self.where}, {self.row_word} {row}: {self.title(column)} {fault}; correct or empty it")


def _text(cells: pd.Series) -> pd.Series:
    text = cells.astype("string").str.strip()
    return text.mask(text.isin(MISSING))


class ArraySheet(Sheet):
    """A numpy array, one sample per first index, or a pandas DataFrame."""

    def __init__(self, data: Any, where: str = "the data") -> None:
        self.where, self.names = where, ()
        if isinstance(data, pd.DataFrame):
            if all(isinstance(name, str) for name in data.columns):
                self.names = tuple(data.columns)
            numeric = [dtype.kind in "fiub" for dtype in data.dtypes]
        else:
            data = np.asanyarray(data)
            if data.dtype.kind not in "fiub" or not data.ndim or not data.size:
                raise InputError(f"{where} holds no rows of real numbers")
            data = data.reshape(len(data), -1)
            numeric = [True] * data.shape[1]
        self._data = data
        self.kinds = tuple("number" if flag else "text" for flag in numeric)

    def _frames(self) -> Iterator[pd.DataFrame]:
        rows = max(_CELLS_PER_BLOCK // len(self.kinds), 1)
        for start in range(0, len(self._data), rows):
            block = self._data[start : start + rows]
            frame = block if isinstance(block, pd.DataFrame) else pd.DataFrame(np.asarray(block, np.float64))
            yield frame.set_axis(range(len(self.kinds)), axis=1).set_axis(range(start, start + len(frame)))


class TextSheet(Sheet):
    """A delimited text file in UTF-8."""

    row_word = "line"

    def __init__(self, path: Path) -> None:
        self._path, self.where = path, str(path)
        with self._open() as file:
            lines = file.readlines(_SAMPLE_CHARACTERS) + list(islice(file, 50))
            self._layout = detect(lines, self.where)
        self.names, self.kinds, self.decimal = self._layout.names, self._layout.kinds, self._layout.decimal

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with open(self._path, encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError(f"{self.where} is not UTF-8 text; save it as CSV UTF-8, or as .npy") from None
        except (csv.Error, pd.errors.ParserError) as error:
            raise InputError(f"{self.where} is not a well-formed table: {str(error).strip()}") from error

    def _records(self, file: TextIO) -> Iterator[tuple[int, str]]:
        """Records and the lines on which they start; a quoted cell may span lines."""
        numbered = enumerate(file, 1)
        for number, record in numbered:
            while record.count('"') % 2 and f'{self._layout.delimiter}"' in self._layout.delimiter + record:
                if not (more := next(numbered, None)):
                    raise InputError(f"{self.where}, line {number}: a quoted cell is never closed")
                record += more[1]
            yield number, record

    def _frames(self) -> Iterator[pd.DataFrame]:
        width, delimiter = len(self.kinds), self._layout.delimiter
        with self._open() as file:
            records = islice(self._records(file), self._layout.first_row, None)
            while block := list(islice(records, max(_CELLS_PER_BLOCK // width, 1))):
                kept = [(number, record) for number, record in block if self._holds_data(number, record)]
                if not kept:
                    continue
                yield pd.read_csv(
                    StringIO("".join(record for _, record in kept)),
                    sep=r"\s+" if delimiter == SPACES else delimiter,
                    decimal=self.decimal,
                    header=None,
                    usecols=range(width),
                    dtype={column: str for column, kind in enumerate(self.kinds) if kind == "text"},
                    na_values=MISSING,
                    keep_default_na=False,
                    skipinitialspace=True,
                    low_memory=False,
                ).set_axis([number for number, _ in kept])

    def _holds_data(self, number: int, record: str) -> bool:
        """Refuses a row with too few or too many cells, which pandas would pad or cut without a word."""
        width, delimiter = len(self.kinds), self._layout.delimiter
        count = len(record.split()) if delimiter == SPACES else record.count(delimiter) + 1
        if count == width and '"' not in record and record.lstrip()[:1] not in ("", "#", delimiter):
            return True
        row = split([record], delimiter)[0]
        if is_blank(row):
            return False
        if len(row) < width or any(row[width:]):
            raise InputError(f"{self.where}, line {number}: {len(row)} cells where the table has {width} columns")
        return True


def open_sheet(data: Any) -> Sheet:
    """Opens a path to delimited text, `.npy`, an image or a folder of them, or wraps an array or a DataFrame."""
    if not isinstance(data, str | Path):
        return data if isinstance(data, Sheet) else ArraySheet(data)
    path = Path(data)
    if path.is_dir() or (path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()):
        return ArraySheet(read_images(path), str(path))
    if not path.is_file():
        raise InputError(f"there is no data file at {path}")
    if path.suffix.lower() != ".npy":
        return TextSheet(path)
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole .npy array of numbers; save it again with numpy.save") from error
    return ArraySheet(array, str(path))
