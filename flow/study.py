"""A model with its data, parted into rows to calibrate on and rows to measure on."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..golden.accuracy import is_classifier, predicted_classes, task_score, task_truth
from ..golden.data.samples import Column, read_samples
from ..golden.errors import InputError
from ..golden.formats import Rounding
from ..golden.network import Network
from ..golden.quantise.judge import Judge, Verdict
from ..golden.quantise.quantiser import Quantiser
from ..golden.quantise.search import split_rows

log = logging.getLogger(__name__)


class Study:
    def __init__(
        self,
        original: Network,
        data: Any,
        target: Any,
        inputs: Sequence[Column],
        output: str,
        seed: int,
        rounding: Rounding = Rounding.HALF_UP,
    ) -> None:
        if data is None:
            raise InputError("give sample rows with --data FILE; the formats are chosen from them")
        log.info("Reading the data")
        self.network = network = original.with_output(output)
        self.samples = samples = read_samples(data, target, inputs, network.input_count, network.inputs)
        self.classifies = output == "class" or is_classifier(original, samples.targets)
        calibration, self.measured = split_rows(network, len(samples.rows), seed)
        self.notes = list(samples.notes)
        self.kept_aside = not np.array_equal(calibration, self.measured)
        if not self.kept_aside:
            self.notes.append(
                f"{len(calibration)} rows are too few to keep any aside, so the error is measured on them"
            )
        if any(layer.exact for layer in network.layers) and any(layer.grid for layer in network.layers):
            self.notes.append("the model arrives quantised, and those parts keep their own widths")
        self.truth = task_truth(network, samples.targets, self.classifies)
        if self.truth is None and samples.target_names:
            self.notes.append(f"no task score: the targets are not {network.output_count} numeric columns")
        elif self.truth is not None:
            if self.classifies and (unknown := np.count_nonzero(self.truth < 0)):
                self.notes.append(f"the scores leave out {unknown} rows whose label is not one of the model's classes")
            self.truth = self.truth[self.measured]
        for note in self.notes:
            log.warning("Note: %s.", note)
        log.info("Calibrating")
        self._calibration, self._rounding = samples.rows[calibration], rounding
        self.judge = Judge(network, samples.rows[self.measured])

    @cached_property
    def quantiser(self) -> Quantiser:
        return Quantiser(self.network, self._calibration, self._rounding)

    @cached_property
    def reloadable_quantiser(self) -> Quantiser:
        return Quantiser(self.network, self._calibration, self._rounding, reloadable=True)

    def accuracy(self, verdict: Verdict) -> dict[str, Any]:
        """The `accuracy` entry of a report."""
        network, reference = self.network, self.judge.reference
        entry: dict[str, Any] = {"error": verdict.error, "rows": len(reference), "kept_aside": self.kept_aside}
        if self.classifies:
            same = predicted_classes(network, verdict.outputs) == predicted_classes(network, reference)
            entry["agreement"] = float(same.mean())
        elif verdict.worst_output:
            entry["worst_output_error"] = verdict.worst_output
        for name, outputs in (("float", reference), ("fixed", verdict.outputs)):
            score = {} if self.truth is None else task_score(network, outputs, self.truth)
            entry |= {key if key == "metric" else f"{name}_{key}": value for key, value in score.items()}
        return entry

    @property
    def output_names(self) -> tuple[str, ...]:
        network, targets = self.network, self.samples.target_names
        if network.picks_winner:
            return ("class",)
        if len(network.classes) == network.output_count:
            return network.classes
        if not self.classifies and self.samples.columns.names and len(targets) == network.output_count:
            return targets
        return tuple(f"y{index}" for index in range(network.output_count))
