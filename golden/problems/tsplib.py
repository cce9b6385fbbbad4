"""Distances from a TSPLIB file, rounded as that format defines."""

import numpy as np

from ..errors import InputError
from .problem import check_cities
from .text import Line, numbers

_EARTH_RADIUS = 6378.388
_PI = 3.141592  # the format's own value


def _geographic(points: np.ndarray) -> np.ndarray:
    degrees = np.trunc(points)  # the fraction is minutes
    latitude, longitude = (_PI * (degrees + 5 * (points - degrees) / 3) / 180).T
    east, apart, together = (np.cos(a[:, None] + s * a) for a, s in ((longitude, -1), (latitude, -1), (latitude, 1)))
    return np.trunc(_EARTH_RADIUS * np.arccos(np.clip(((1 + east) * apart - (1 - east) * together) / 2, -1, 1)) + 1)


def _from_points(points: np.ndarray, metric: str) -> np.ndarray:
    gaps = np.abs(points[:, None] - points)
    straight = np.sqrt(np.square(gaps).sum(axis=2))
    match metric.split("_")[0]:
        case "GEO":
            return _geographic(points)
        case "EUC":
            return np.floor(straight + 0.5)
        case "CEIL":
            return np.ceil(straight)
        case "ATT":
            return np.ceil(np.sqrt(np.square(gaps).sum(axis=2) / 10))
        case "MAN":
            return np.floor(gaps.sum(axis=2) + 0.5)
        case "MAX":
            return np.floor(gaps.max(axis=2) + 0.5)
    raise InputError(f"EDGE_WEIGHT_TYPE {metric!r} is not supported; use EUC_2D, GEO, ATT or EXPLICIT")


def _from_list(values: list[float], count: int, layout: str) -> np.ndarray:
    listed = np.ones((count, count), bool)
    if layout != "FULL_MATRIX":
        if not layout.startswith(("UPPER", "LOWER")):
            raise InputError(f"EDGE_WEIGHT_FORMAT {layout!r} is not supported")
        listed = np.triu(listed, "DIAG" not in layout)
        # An upper triangle by columns is a lower one by rows.
        listed = listed if layout.startswith("UPPER") == layout.endswith("ROW") else listed.T
    if len(values) != listed.sum():
        raise InputError(f"{layout} for {count} cities takes {listed.sum()} distances, not {len(values)}")
    distances = np.zeros((count, count))
    distances[listed] = values
    return np.where(listed, distances, distances.T)


def read_tsplib(lines: list[Line]) -> np.ndarray:
    header: dict[str, str] = {}
    sections: dict[str, list[Line]] = {}
    body: list[Line] = []
    for number, words in lines:
        key, _, value = (part.strip().upper() for part in " ".join(words).partition(":"))
        if key.endswith("_SECTION"):
            body = sections[key] = []
        elif value or key == "EOF":
            header[key] = value
        else:
            body.append((number, words))
    if not header.get("DIMENSION", "").isdecimal():
        raise InputError("it has no DIMENSION line with the number of cities")
    if not header.get("TYPE", "TSP").startswith(("TSP", "ATSP")) or "FIXED_EDGES_SECTION" in sections:
        raise InputError("only plain travelling-salesman problems (TYPE: TSP) are supported")
    check_cities(count := int(header["DIMENSION"]))
    metric = header.get("EDGE_WEIGHT_TYPE", "")
    if metric == "EXPLICIT":
        values = [value for line in sections.get("EDGE_WEIGHT_SECTION", []) for value in numbers(line, (), "distances")]
        distances = _from_list(values, count, header.get("EDGE_WEIGHT_FORMAT", ""))
    else:
        words_each = (4 if metric.endswith("3D") else 3,)
        points = [
            numbers(line, words_each, "a city and its coordinates")[1:]
            for line in sections.get("NODE_COORD_SECTION", [])
        ]
        if len(points) != count:
            raise InputError(f"its DIMENSION is {count}, but {len(points)} cities follow")
        distances = _from_points(np.array(points), metric)
    return distances * (1 - np.eye(count))
