"""The problems that the engine anneals. Each turns into minimising `x @ Q @ x` over bits `x`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..hopfield.design import check_couplings, check_size

KINDS = ("maxcut", "qubo", "ising", "tsp")


@dataclass(frozen=True, eq=False)
class Problem:
    """A symmetric `matrix`, read according to `kind`:

    - maxcut: edge weights; the objective, to be maximised, is the weight of the cut.
    - qubo: `x @ matrix @ x`.
    - ising: `sum(J[i, j] s[i] s[j] for i < j) + h @ s` with `s = 2 x - 1`; `h` is the diagonal.
    - tsp: distances; the length of the closed tour.
    """

    kind: str
    matrix: np.ndarray

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"unknown kind of problem {self.kind!r}; choose from {', '.join(KINDS)}")
        check_couplings(self.matrix, "distances" if self.kind == "tsp" else "weights")
        if self.kind == "tsp":
            check_cities(len(self.matrix))

    @classmethod
    def of_matrix(cls, matrix: Any, kind: str) -> "Problem":
        """QUBO and Ising matrices may also be triangular."""
        check_size(max(getattr(matrix, "shape", None) or (1,)))  # before a sparse or mapped one is spelt out
        try:
            matrix = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"a problem is a file or a matrix of numbers ({error})") from None
        square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
        if square and not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any()):
            both = matrix + matrix.T
            matrix = both / 2 if kind == "qubo" else both - np.diag(matrix.diagonal())
        return cls(kind, matrix)

    @property
    def maximises(self) -> bool:
        return self.kind == "maxcut"

    @property
    def size(self) -> int:
        """How many neurons it takes."""
        return (len(self.matrix) - 1) ** 2 if self.kind == "tsp" else len(self.matrix)

    def qubo(self, penalty: float) -> np.ndarray:
        """`penalty` is for tours: the price of a missing or extra city, in deviations of the distances."""
        if self.kind == "qubo":
            return self.matrix
        edges = self.matrix - np.diag(self.matrix.diagonal())
        if self.kind == "maxcut":
            return edges - np.diag(edges.sum(axis=1))
        if self.kind == "ising":
            return 2 * edges + np.diag(2 * self.matrix.diagonal() - 2 * edges.sum(axis=1))
        return _tour_qubo(edges, penalty)

    def answer(self, bits: np.ndarray) -> dict[str, Any] | None:
        """The `solution` entry of a report, from the original figures; None if `bits` is no tour."""
        if self.kind == "tsp":
            grid = bits.reshape(len(self.matrix) - 1, -1)
            if (grid.sum(axis=0) != 1).any() or (grid.sum(axis=1) != 1).any():
                return None
            tour = np.append(0, grid.argmax(axis=0) + 1)
            return {"objective": _plain(self.matrix[tour, np.roll(tour, -1)].sum()), "tour": tour.tolist()}
        x, spins = bits.astype(np.float64), 2.0 * bits - 1
        if self.kind == "ising":
            objective = (spins @ self.matrix @ spins - self.matrix.trace()) / 2 + self.matrix.diagonal() @ spins
        else:
            objective = x @ self.matrix @ (1 - x if self.kind == "maxcut" else x)
        return {"objective": _plain(objective), "assignment": bits.tolist()}


def check_cities(count: int) -> None:
    if count < 3:
        raise InputError(f"a tour needs at least 3 cities, not {count}")
    try:
        check_size((count - 1) ** 2)
    except InputError as error:
        raise InputError(f"{count} cities are too many: {error}") from None


def _plain(value: float) -> int | float:
    return int(value) if float(value).is_integer() else float(value)


def _tour_qubo(distances: np.ndarray, penalty: float) -> np.ndarray:
    """Bit (city, place) for every city but the first, which starts the tour."""
    count = len(distances)
    # Every tour enters and leaves each city once, so these shifts change all tours alike. They put the
    # steps of a good tour near zero, where a small penalty keeps out both missing and extra cities.
    mean, apart = distances.sum(axis=1) / (count - 1), ~np.eye(count, dtype=bool)
    centred = distances - mean[:, None] - mean
    steps = np.sort(centred[apart].reshape(count, -1), axis=1)
    centred = (centred - steps[:, :2].mean()) * apart
    price = penalty * (steps.std() if np.ptp(steps) > 1e-9 * mean.max() else 1.0)
    same, others = np.eye(count - 1), 1 - np.eye(count - 1)
    next_to = np.eye(count - 1, k=1) + np.eye(count - 1, k=-1)
    ends = np.outer(centred[0, 1:], same[0] + same[-1]).ravel()
    clashes = np.kron(same, others) + np.kron(others, same)
    return np.kron(centred[1:, 1:], next_to) / 2 + price * clashes + np.diag(ends - 2 * price)
