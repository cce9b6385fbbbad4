"""`run`: pushes rows through a built design, a block at a time."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..golden.build import Build
from ..golden.data.sheet import open_sheet
from ..golden.delays import Past
from ..golden.design import Design
from ..golden.errors import InputError
from ..golden.evaluate import Stream
from ..golden.hopfield.boltzmann import SWEEPS, BoltzmannMachine
from ..golden.network import Network
from ..golden.problems.problem import Problem
from .backends import Backend, open_backend
from .directory import Directory, replacing

log = logging.getLogger(__name__)


@dataclass
class RunResult:
    """`outputs` is in the user's units, with NaN for `incomplete` rows; None if it went to a file."""

    outputs: np.ndarray | None = None
    rows: int = 0
    incomplete: int = 0
    saturated_inputs: Counter[str] = field(default_factory=Counter)
    saturated_layers: Counter[str] = field(default_factory=Counter)


def run(
    directory: Path | str,
    data: Any,
    *,
    on: str = "golden",
    out: Path | str | TextIO | None = None,
    port: str | None = None,
) -> RunResult:
    """Runs `data` on "float", "golden", "rtl", "netlist" or "board", into the CSV file `out` if given."""
    folder, sheet, result = Directory(directory), open_sheet(data), RunResult()
    build = folder.build
    if isinstance(build.model, Problem):
        raise InputError(f"{directory} holds an optimisation problem, which takes no rows; use `neuroloom solve`")
    columns = build.columns.locate(sheet)
    with ExitStack() as stack:
        if isinstance(out, str | Path):
            _protect(Path(out), data, folder)
            out = stack.enter_context(open(stack.enter_context(replacing(out)), "w", encoding="utf-8", newline=""))
        predict: Backend = build.model
        if on != "float":
            predict = _in_fixed_point(build, stack.enter_context(open_backend(folder, on, port)), result)
        elif isinstance(build.model, Network):
            predict = partial(build.model, past=Past(build.model.layers))
        blocks = (_predict_block(build, predict, rows, result) for rows, _ in sheet.blocks(columns))
        if out is None:
            result.outputs = np.vstack([np.empty((0, len(build.output_names))), *blocks])
        else:
            _write_csv(out, build, blocks)
        if not result.rows:
            raise InputError(f"{sheet.where} has no rows")
    _tell(result)
    return result


def _protect(out: Path, data: Any, folder: Directory) -> None:
    precious = [folder.path / name for name in (*folder.report["files"], "report.json")]
    for path in precious + ([Path(data)] if isinstance(data, str | Path) else []):
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError(f"-o would overwrite {path}, which this run reads; choose another name")


def _in_fixed_point(build: Build, backend: Backend, result: RunResult) -> Backend:
    design = build.design
    # Only the golden model sees inside the layers, so it runs beside any other backend.
    golden = Stream(design, counts=True) if isinstance(design, Design) else None

    def predict(rows: np.ndarray) -> np.ndarray:
        if isinstance(build.model, BoltzmannMachine):
            return design.output.decode(
                backend(np.column_stack([rows.astype(np.int64) % 2**32, np.full(len(rows), SWEEPS)]))
            )
        nearest = design.features.nearest(rows)
        codes = design.features.limit(nearest)
        clipped = np.count_nonzero(codes != nearest, axis=0)
        result.saturated_inputs += Counter(dict(zip(build.columns.titles, clipped.tolist(), strict=True)))
        if golden:
            outputs, result.saturated_layers = golden(codes), +golden.saturated
        return design.output.decode(outputs if isinstance(backend, Stream) else backend(design.packets(codes)))

    return predict


def _predict_block(build: Build, predict: Backend, rows: np.ndarray, result: RunResult) -> np.ndarray:
    complete = ~np.isnan(rows).any(axis=1)
    outputs = np.full((len(rows), len(build.output_names)), np.nan)
    outputs[complete] = predict(rows[complete])
    result.rows += len(rows)
    result.incomplete += int(np.count_nonzero(~complete))
    log.debug("%d rows", result.rows)
    return outputs


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    try:
        float(cell)
    except ValueError:
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
    return cell


def _write_csv(file: TextIO, build: Build, blocks: Iterator[np.ndarray]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    model = build.model
    writer.writerow(map(_as_text, build.output_names))
    classes = [_as_text(name) for name in model.classes] if isinstance(model, Network) and model.picks_winner else []
    for block in blocks:
        # Fixed point has few distinct values, so each is turned into text only once.
        values, places = np.unique(block, return_inverse=True)
        cells = ["" if v != v else classes[int(v)] if classes else repr(v).removesuffix(".0") for v in values.tolist()]
        writer.writerows(np.array(cells, object)[places.reshape(block.shape)].tolist())


def _tell(result: RunResult) -> None:
    if result.incomplete:
        log.warning("Note: %d of %d rows have missing inputs; their outputs are empty.", result.incomplete, result.rows)
    for what, counts in (("input values", result.saturated_inputs), ("values in layers", result.saturated_layers)):
        if counts:
            where = ", ".join(f"{name} ({count})" for name, count in counts.most_common(6)) + ", ..." * (
                len(counts) > 6
            )
            log.warning("Note: %d %s lay outside the calibrated range and saturated: %s.", counts.total(), what, where)
