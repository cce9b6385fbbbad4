"""Reads edge lists (G-set, Biq Mac), QUBO files, TSPLIB and `.npy` matrices."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..hopfield.design import check_size
from ..limits import check_file
from .problem import Problem
from .text import Line, numbers, read_lines
from .tsplib import read_tsplib

_KIND_OF_SUFFIX = {".sparse": "qubo", ".qubo": "qubo", ".npy": "qubo", ".ising": "ising", ".tsp": "tsp", ".atsp": "tsp"}


def load_problem(source: Any, kind: str | None = None) -> Problem:
    """A file, or a matrix (a QUBO unless `kind` says otherwise), as a `Problem`."""
    if isinstance(source, Problem):
        return source
    if not isinstance(source, str | Path):
        return Problem.of_matrix(source, kind or "qubo")
    path = Path(source)
    if not path.is_file():
        raise InputError(f"there is no problem file at {path}")
    check_file(path)
    kind = kind or _KIND_OF_SUFFIX.get(path.suffix.lower())
    try:
        if path.suffix.lower() == ".npy":
            return Problem.of_matrix(np.load(path, mmap_mode="r", allow_pickle=False), kind or "qubo")
        lines = read_lines(path)
        if kind == "tsp" or any(words[0].upper().startswith("DIMENSION") for _, words in lines[:20]):
            return Problem("tsp", read_tsplib(lines))
        return _read_edges([line for line in lines if line[1][0][0] not in "#%c"], kind)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: {error}") from None


def _read_edges(lines: list[Line], kind: str | None) -> Problem:
    if not lines:
        raise InputError("it is empty")
    (number, words), *entries = lines
    # qbsolv numbers nodes from 0 and counts a coupling once; Biq Mac numbers from 1 and mirrors it.
    qbsolv = words[:2] == ["p", "qubo"]
    if qbsolv:
        size, *counts = numbers((number, words[3:]), (3,), "p qubo TOPOLOGY NODES DIAGONALS COUPLERS")
    else:
        size, *counts = numbers((number, words[:2]), (2,), "the numbers of nodes and of edges")
    kind, first = "qubo" if qbsolv else kind or "maxcut", 0 if qbsolv else 1
    check_size(int(size))
    if sum(counts) != len(entries):
        raise InputError(f"its header promises {sum(counts):g} entries, but {len(entries)} follow")
    matrix, seen = np.zeros((int(size), int(size))), {}
    for line in entries:
        i, j, weight = [*numbers(line, (2, 3) if kind == "maxcut" else (3,), "two nodes and a weight"), 1.0][:3]
        if not all(node.is_integer() and first <= node < size + first for node in (i, j)):
            raise InputError(f"line {line[0]}: nodes are numbered from {first} to {size + first - 1:g}")
        if i == j and kind == "maxcut":
            raise InputError(f"line {line[0]}: a cut has no edge from a node to itself; give --kind qubo or ising")
        if (i, j) in seen:
            raise InputError(f"line {line[0]}: the entry {i:g} {j:g} appears twice")
        seen[i, j], row, column = weight, int(i) - first, int(j) - first
        if qbsolv:
            matrix[row, column] += weight / 2
            matrix[column, row] += weight / 2
        elif not math.isclose(mirror := seen.get((j, i), weight), weight):
            raise InputError(
                f"line {line[0]}: the weights are not symmetric; {j:g} {i:g} had {mirror:g}, not {weight:g}"
            )
        else:
            matrix[row, column] = matrix[column, row] = weight
    return Problem(kind, matrix)
