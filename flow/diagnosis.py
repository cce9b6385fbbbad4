"""Where one design loses accuracy: the figures behind its report page."""

from typing import Any

import numpy as np

from ..golden.accuracy import class_count, predicted_classes, spread
from ..golden.design import Coding
from ..golden.evaluate import Stream, trace
from ..golden.quantise.quantiser import Quantised
from .directory import Report
from .study import Study

_WORST_ROWS = 8
_MOST_CLASSES = 30


def _range_use(name: str, coding: Coding, codes: np.ndarray, saturated: int) -> Report:
    """The real range, and how much of the format the codes fill: at the extremes, and for 98% of them."""
    low, high = coding.ends
    used = (np.percentile(codes, [0, 1, 99, 100]) - low) / max(high - low, 1)
    ends, values = coding.decode(np.array([[low], [high]])), coding.decode(codes)
    return {
        "name": name,
        "bits": coding.format.bits,
        "format": [float(ends.min()), float(ends.max())],
        "values": [float(values.min()), float(values.max())],
        "used": used.tolist(),
        "saturated": saturated,
    }


def error_shares(study: Study, quantised: Quantised) -> list[float]:
    """For the input and each layer: the output error that its own rounding causes, as a share of all."""
    design, network = (
        quantised.design,
        study.network.with_output("scores" if study.network.picks_winner else "values"),
    )
    codes = design.input.encode(study.judge.rows)
    fixed = [design.input.decode(codes)]
    for fitted, step, dense in zip(quantised.fitted, trace(design, codes), network.layers, strict=True):
        scores = fitted.layer.reduction and not dense.reduction
        fixed.append(fitted.sums.decode(step.activated) if scores else fitted.output.decode(step.outputs))
    # Fixed point up to a value and float after it; each step along that chain is one value's doing.
    before, floats, squares = network(study.judge.rows), network.trace(study.judge.rows)[0], np.zeros(len(fixed))
    for last in range(len(fixed)):
        values = fixed[: last + 1]
        for layer in network.layers[last:]:
            values.append(
                layer.outputs(layer.sums(dict(enumerate([*values, *(fixed if last else floats)[len(values) :]]))))
            )
        after = np.hstack([values[head] for head in network.heads]) * network.gain + network.shift
        step, before = after - before, after
        squares[last] = step.var(axis=1).mean() if study.network.picks_winner else np.square(step).mean()
    return (squares / (squares.sum() or 1)).tolist()


def _confusion(study: Study, outputs: np.ndarray) -> Report | None:
    network, count = study.network, class_count(study.network)
    if not study.classifies or count > _MOST_CLASSES:
        return None
    truth = predicted_classes(network, study.judge.reference) if study.truth is None else study.truth
    counts = np.zeros((count, count), np.int64)
    np.add.at(counts, (truth[truth >= 0], predicted_classes(network, outputs)[truth >= 0]), 1)
    names = list(network.classes) or [str(k) for k in range(count)]
    return {"against": "float" if study.truth is None else "label", "classes": names, "counts": counts.tolist()}


def _worst_rows(study: Study, outputs: np.ndarray) -> list[Report]:
    reference = study.judge.reference
    errors = np.sqrt(np.square(outputs - reference).mean(axis=1)) / spread(reference)
    worst = []
    for row in np.argsort(-errors, kind="stable")[:_WORST_ROWS]:
        k = np.abs(outputs[row] - reference[row]).argmax()
        place = {"row": int(study.samples.numbers[study.measured[row]]), "output": study.output_names[k]}
        worst.append(
            place | {"float": float(reference[row, k]), "fixed": float(outputs[row, k]), "error": float(errors[row])}
        )
    return [row for row in worst if row["error"]]


def diagnose(study: Study, quantised: Quantised) -> dict[str, Any]:
    design, rows = quantised.design, study.judge.rows
    codes, outputs = design.input.encode(rows), study.judge(quantised).outputs
    stream = Stream(design, counts=True)
    steps, saturated = stream.trace(codes), stream.saturated
    values = [_range_use("input", design.input, codes, int(np.count_nonzero(codes != design.input.nearest(rows))))]
    for fitted, step in zip(quantised.fitted, steps, strict=True):
        values.append(_range_use(fitted.layer.name, fitted.output, step.outputs, saturated[fitted.layer.name]))
    return {
        "values": [
            entry | {"share": share} for entry, share in zip(values, error_shares(study, quantised), strict=True)
        ],
        "confusion": _confusion(study, outputs),
        "worst_rows": _worst_rows(study, outputs),
    }
