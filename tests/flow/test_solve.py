import itertools

import dimod
import numpy as np
import pytest

import neuroloom
from neuroloom import CheckFailed, InputError
from neuroloom.flow.sampler import HopfieldSampler
from neuroloom.golden.problems.files import load_problem

BITS = np.array(list(itertools.product((0, 1), repeat=12)))
MATRIX = np.triu(np.random.default_rng(0).normal(size=(12, 12)))
SQUARE = "NAME : square\nTYPE : TSP\nDIMENSION : 4\nEDGE_WEIGHT_TYPE : "


def test_small_problems_match_brute_force():
    spins, edges = 2 * BITS - 1, np.triu(MATRIX, 1)
    objectives = {
        "qubo": np.einsum("si,ij,sj->s", BITS, MATRIX, BITS),
        "ising": np.einsum("si,ij,sj->s", spins, edges, spins) + spins @ MATRIX.diagonal(),
        "maxcut": np.einsum("sij,ij->s", BITS[:, :, None] != BITS[:, None], edges),
    }
    for kind, values in objectives.items():
        solution = neuroloom.solve(MATRIX, kind=kind)["solution"]
        assert solution["objective"] == pytest.approx(values.max() if kind == "maxcut" else values.min())
        assert solution["objective"] == pytest.approx(values[BITS.tolist().index(solution["assignment"])])


@pytest.mark.parametrize("seed", range(4))
def test_tours_match_brute_force(seed):
    points = np.random.default_rng(seed).random((8, 2)) * [1, 10**seed]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    solution = neuroloom.solve(distances, kind="tsp")["solution"]
    assert sorted(solution["tour"]) == list(range(8))
    assert solution["objective"] == pytest.approx(
        distances[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min(), rel=1e-3
    )


def test_an_invalid_tour_is_never_the_answer():
    with pytest.raises(CheckFailed, match="valid tour"):
        neuroloom.solve(np.add.outer(range(21), range(21)) % 7 + 1.0, kind="tsp", steps=1, runs=1, replicas=1)


def test_rtl_and_board_give_golden_runs_and_the_folder_verifies(tmp_path):
    matrix = np.triu(np.random.default_rng(0).normal(size=(30, 30)))
    options = {
        "runs": 6,
        "seed": 4,
        "steps": 32,
        "lanes": 4,
        "replicas": 2,
        "bits": 5,
        "reloadable": True,
        "kind": "ising",
    }
    golden = neuroloom.solve(matrix, **options)
    assert len({run["objective"] for run in golden["runs"]}) > 1
    for on, port in (("rtl", None), ("board", "sim")):
        report = neuroloom.solve(matrix, tmp_path, on=on, port=port, **options)
        assert (report["runs"], report["solution"]) == (golden["runs"], golden["solution"])
    assert neuroloom.verify(tmp_path)["passed"]
    with pytest.raises(InputError, match="neuroloom solve"):
        neuroloom.run(tmp_path, [[1, 2]])


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_sampler(vartype):
    model = dimod.generators.gnp_random_bqm(list("abcdefghij"), 0.6, vartype, random_state=1)
    found = HopfieldSampler().sample(model, num_reads=4)
    assert len(found) == 4 and found.first.energy == pytest.approx(dimod.ExactSolver().sample(model).first.energy)


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return load_problem(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "kind", "matrix"),
    [
        ("g.txt", "\ufeff# a graph\r\n2 1 J\r\n\r\n1 2 3\r\n", "maxcut", [[0, 3], [3, 0]]),
        ("g.txt", "2 2\n1 2\n2 1\n", "maxcut", [[0, 1], [1, 0]]),
        ("q.sparse", "2 2\n1 1 5\n1 2 3\n", "qubo", [[5, 3], [3, 0]]),
        ("q.qubo", "c qbsolv\np qubo 0 2 1 1\n0 0 5\n0 1 3\n", "qubo", [[5, 1.5], [1.5, 0]]),
        ("j.ising", "2 2\n2 2 -1\n1 2 0.5\n", "ising", [[0, 0.5], [0.5, -1]]),
    ],
)
def test_edge_lists(tmp_path, name, text, kind, matrix):
    problem = read(tmp_path, name, text)
    assert (problem.kind, problem.matrix.tolist()) == (kind, matrix)


@pytest.mark.parametrize(
    "body",
    [
        "EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n4 0 4.2\nEOF\n",
        "EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n3 5 4 4\n5 3\n",
        "EXPLICIT\nEDGE_WEIGHT_FORMAT: LOWER_DIAG_ROW\nEDGE_WEIGHT_SECTION\n0 3 0 5 4 0 4 5 3 0\n",
    ],
)
def test_tsplib(tmp_path, body):
    assert read(tmp_path, "s.txt", SQUARE + body).matrix.tolist() == [
        [0, 3, 5, 4],
        [3, 0, 4, 5],
        [5, 4, 0, 3],
        [4, 5, 3, 0],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("3 2\n1 2 1\n", "promises 2 entries, but 1 follow"),
        ("3 1\n0 2 1\n", "line 2: nodes are numbered from 1 to 3"),
        ("3 1\n1 2 nan\n", "line 2: expected two nodes and a weight"),
        ("3 1\n2 2 1\n", "--kind"),
        ("3 2\n1 2 1\n2 1 5\n", "line 3: the weights are not symmetric"),
        ("9000000 1\n1 2 1\n", "from 1 to 2048"),
        (SQUARE.replace("4", "400") + "GEO\n", "400 cities are too many"),
        (SQUARE + "GEO\nNODE_COORD_SECTION\n1 0 0\n", "DIMENSION is 4, but 1 cities follow"),
    ],
)
def test_malformed_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "problem.txt", text)


def test_asymmetric_and_oversized_problems():
    with pytest.raises(InputError, match="not symmetric"):
        neuroloom.solve([[0, 1], [2, 0]], kind="maxcut")
    with pytest.raises(CheckFailed, match=r"400 neurons.*icebreaker"):
        neuroloom.solve(np.ones((400, 400)), board="icebreaker")


@pytest.mark.parametrize(
    ("name", "best"),
    [("g05_60.0", 536), ("g05_100.0", 1430), ("pm1s_80.0", 79), ("bqp50-1.sparse", -2098), ("burma14.tsp", 3323)],
)
def test_proven_optima_with_default_settings(inputs, name, best):
    assert neuroloom.solve(inputs / "problems" / name)["solution"]["objective"] == best


@pytest.mark.parametrize(("name", "best"), [("G11", 564), ("G14", 3064), ("G22", 13359)])
def test_large_graphs_come_within_one_percent(inputs, name, best):
    assert neuroloom.solve(inputs / "problems" / f"{name}.txt", runs=1)["solution"]["objective"] >= 0.99 * best


@pytest.mark.parametrize(("size", "rings"), [(3, 1), (4, 1), (4, 2), (7, 1), (12, 1), (40, 1)])
def test_rings_are_cut_at_their_best(size, rings):
    ring = np.roll(np.eye(size), 1, axis=0)
    graph = np.kron(np.eye(rings), ring + ring.T)
    assert neuroloom.solve(graph, kind="maxcut")["solution"]["objective"] == rings * (size - size % 2)


def test_a_long_ring_comes_within_one_percent():
    ring = np.roll(np.eye(400), 1, axis=0)
    assert neuroloom.solve(ring + ring.T, kind="maxcut", runs=4)["solution"]["objective"] >= 396
