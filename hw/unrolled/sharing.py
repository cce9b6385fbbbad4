"""Finds the sums that a layer's neurons can share, with alkaid's solver."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...golden.formats import Format

_EXACT_IN_FLOAT32 = 1 << 22
_MOST_WEIGHTS = 2048  # in one call; the solver's time grows faster than the square of this


class Term(NamedTuple):
    """`sign * 2**shift` times a node. The layer's operands are the first nodes."""

    node: int
    shift: int = 0
    sign: int = 1

    def times(self, shift: int, sign: int) -> "Term":
        return Term(self.node, self.shift + shift, self.sign * sign)


def signed_digits(value: int) -> list[tuple[int, int]]:
    """The fewest (shift, sign) whose powers of two add up to `value`."""
    digits = []
    while value:
        shift = (value & -value).bit_length() - 1
        digits.append((shift, 2 - (value >> shift) % 4))
        value -= digits[-1][1] << shift
    return digits


def share(weights: np.ndarray, formats: Sequence[Format]) -> tuple[dict[int, list[Term]], list[list[Term]]]:
    """The terms of each node that is read more than once, in order of evaluation, and those of each neuron."""
    sums: dict[int, list[Term]] = {}
    outputs: list[list[Term]] = []
    for block in np.array_split(weights, min(-(-np.count_nonzero(weights) // _MOST_WEIGHTS) or 1, len(weights))):
        if 0 < np.abs(block).max() < _EXACT_IN_FLOAT32:
            outputs += _solve(block, formats, sums)
        else:
            outputs += [
                [Term(k, *digit) for k, w in enumerate(row) for digit in signed_digits(w)] for row in block.tolist()
            ]
    readers = Counter(term.node for terms in outputs for term in terms)
    for node in reversed(sums):
        readers.update(term.node for term in sums[node] if readers[node])

    def opened(terms: list[Term]) -> list[Term]:
        """A sum with one reader is merged into it, so that its terms can be added in the best order."""
        return [
            part.times(shift, sign)
            for node, shift, sign in terms
            for part in (sums[node] if node in sums and readers[node] == 1 else [Term(node)])
        ]

    for node in sums:
        sums[node] = opened(sums[node])
    return {node: terms for node, terms in sums.items() if readers[node] > 1}, [opened(terms) for terms in outputs]


def _solve(weights: np.ndarray, formats: Sequence[Format], sums: dict[int, list[Term]]) -> list[list[Term]]:
    from alkaid.cmvm import cmvm_solve

    kernel, ranges = np.ascontiguousarray(weights.T, np.float32), [(fmt.low, fmt.high, 1) for fmt in formats]
    values = [[Term(node)] for node in range(len(formats))]
    for stage in cmvm_solve(kernel, qintervals=ranges, hard_dc=2, search_all_decompose_dc=weights.size <= 512):
        made: list[list[Term]] = []
        for op in stage.ops:
            if op.opcode < 0:
                made.append([term.times(stage.inp_shifts[op.data[0]], 1) for term in values[op.data[0]]])
            else:
                node, (first, second) = len(formats) + len(sums), (made[k] for k in op.addr)
                sums[node] = first + [term.times(op.data[0], -1 if op.opcode else 1) for term in second]
                made.append([Term(node)])
        values = [
            [term.times(shift, -1 if negated else 1) for term in made[index]] if index >= 0 else []
            for index, shift, negated in zip(stage.out_idxs, stage.out_shifts, stage.out_negs, strict=True)
        ]
    return values
