"""Networks, designs and Amaranth test benches that several tests share."""

import itertools
from dataclasses import replace

import numpy as np
from amaranth.sim import Simulator

from neuroloom import Format, Network, Rounding
from neuroloom.golden.design import Coding, Design, Layer, Transfer, Winner
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.hopfield.design import HopfieldDesign, Mode
from neuroloom.golden.tables import fit_softmax, tabulate, threshold


def small_network(sizes=(6, 8, 3), activations=("relu", "softmax"), seed=0):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=shape) * 1.5 / np.sqrt(shape[0]) for shape in itertools.pairwise(sizes)]
    return Network.from_arrays(weights, [rng.normal(size=size) / 3 for size in sizes[1:]], activations)


def in_fixed_point(design, rows):
    return design.output.decode(evaluate(design, design.input.encode(rows)))


def random_transfer(rng):
    fmt = Format(int(rng.integers(2, 13)), bool(rng.integers(2)))
    rounding = list(Rounding)[rng.integers(3)]
    match rng.integers(5):
        case 0:
            table = tabulate(lambda c: 60 * np.sin(4 * c / fmt.high), fmt.low, fmt.high)
            return Transfer(fmt.low, fmt.high, table, rounding)
        case 1:
            return threshold([(0, 1, 1), (-1, 1, 1), (-1, 0, 1)][rng.integers(3)])
        case 2:
            return Transfer(int(rng.integers(-40, 5)), int(rng.integers(6, 90)), rounding=rounding)
    return Transfer.saturating(fmt, rounding)


def random_design(rng, remembers=None):
    """A graph with skip connections, sparse blocks, mixed formats and one or more heads."""
    formats, sizes = [Format(int(rng.integers(1, 11)), bool(rng.integers(2)))], [int(rng.integers(1, 20))]
    hidden, heads, layers = int(rng.integers(0, 4)), int(rng.choice([1, 1, 2, 3])), []
    scaled, ternary, reduces, by_chance = rng.random(4) < 0.25
    remembers = by_chance if remembers is None else remembers
    for index in range(hidden + heads):
        newest = min(index, hidden)
        sources = tuple(sorted({newest, int(rng.integers(newest + 1))} if rng.random() < 0.3 else {newest}))
        lags = ()
        if remembers and not index:
            sources, lags = (0, 0, 0), (0, *sorted(int(lag) for lag in rng.integers(1, 6, 2)))
        neurons, count, top = (int(rng.integers(1, 14)), sum(sizes[s] for s in sources), 1 << int(rng.integers(0, 9)))
        weights = rng.integers(-1, 2, (neurons, count)) if ternary else rng.integers(-top, top, (neurons, count))
        if rng.random() < 0.3:
            weights[: neurons // 2, rng.integers(count) :] = 0
        transfer, reduction = random_transfer(rng), None
        reach = (1 if ternary else top.bit_length()) + max(formats[s].bits for s in sources)
        shift = reach - (transfer.high - transfer.low).bit_length() + rng.integers(-2, rng.choice([-1, 4]), neurons)
        if reduces and index == hidden - 1:
            reduction = fit_softmax(0.05, int(rng.integers(2, 9)), neurons)
        if index >= hidden:
            reduction = [None, None, Winner(), fit_softmax(0.05, int(rng.integers(2, 11)), neurons)][rng.integers(4)]
        gain = rng.integers(1, 64, neurons) if scaled else None
        shift += 5 * scaled
        bias = rng.integers(-(1 << reach), 1 << reach, neurons) // 4
        layers.append(Layer(f"layer{index}", sources, weights, bias, shift, transfer, reduction, gain=gain, lags=lags))
        formats.append(layers[-1].format)
        sizes.append(layers[-1].size)
    if remembers and not reduces and hidden and rng.random() < 0.7:
        first, state = layers[0], int(rng.integers(1, hidden + 1))
        weights = np.hstack([first.weights, rng.integers(-1, 2, (first.neurons, sizes[state]))])
        layers[0] = replace(first, sources=(*first.sources, state), lags=(*first.lags, 1), weights=weights)
    union = Format.holding(min(f.low for f in formats[-heads:]), max(f.high for f in formats[-heads:]))
    outputs = tuple(range(hidden + 1, hidden + heads + 1))
    return Design(Coding.plain(formats[0], sizes[0]), tuple(layers), outputs, Coding.plain(union, sum(sizes[-heads:])))


def simulate(component, bench):
    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def push(component, payloads, clocks, gaps=None, stalls=None):
    """Offers `payloads` on stream `i`. Returns the clocks on which they went in, and (clock, payload) out."""
    taken, given = [], []

    async def bench(ctx):
        i, o = component.i, component.o
        for clock in range(clocks):
            offers = len(taken) < len(payloads) and not (gaps and gaps(clock, given))
            ctx.set(i.valid, offers)
            if offers:
                ctx.set(i.payload, payloads[len(taken)])
            if not o.signature.always_ready:
                ctx.set(o.ready, not (stalls and stalls(clock)))
            if offers and ctx.get(i.ready):
                taken.append(clock)
            if ctx.get(o.valid) and ctx.get(o.ready):
                given.append((clock, ctx.get(o.payload)))
            await ctx.tick()

    simulate(component, bench)
    return taken, given


def push_samples(engine, codes, clocks=None, **patterns):
    """Streams rows through an engine. Returns its rows, and each sample's first and last clock."""
    port, sink = engine.input, engine.output
    beats = np.pad(codes, ((0, 0), (0, -port.count % port.per_beat))).reshape(-1, port.per_beat)
    payloads = [{"data": beat.tolist(), "last": (k + 1) % port.beats == 0} for k, beat in enumerate(beats)]
    taken, given = push(engine, payloads, clocks or engine.latency + len(codes) * engine.interval + 5, **patterns)
    assert [bool(beat.last) for _, beat in given] == ([False] * (sink.beats - 1) + [True]) * len(codes)
    values = np.array([list(beat.data) for _, beat in given]).reshape(len(codes), -1)
    assert not values[:, sink.count :].any()
    return (
        values[:, : sink.count],
        np.array(taken[:: port.beats]),
        np.array([clock for clock, beat in given if beat.last]),
    )


HOPFIELD_MODES = ("async", "sync", "continuous", "boltzmann", "anneal")


def random_hopfield(rng, mode, size):
    top = 1 << int(rng.choice([1, 3, 7, 20]))
    weights = np.triu(rng.integers(-top, top, (size, size)), 1)
    weights += weights.T
    design = {"weights": weights, "bias": rng.integers(-top, top, size) - weights.sum(axis=1) // 2}
    if mode == "continuous":
        rungs = np.sort(rng.integers(-2 * top, 2 * top, rng.choice([2, 5, 7])))
        return HopfieldDesign(**design, rungs=rungs, limit=int(rng.choice([3, 40])))
    design |= {"mode": Mode(mode), "base": rng.integers(0, 2, size), "limit": int(rng.choice([1, 2, 30]))}
    if mode in ("boltzmann", "anneal"):
        design["temperatures"] = rng.integers(1, 24 * top, rng.integers(1, 5))
    return HopfieldDesign(**design, replicas=int(rng.choice([1, 2, 5, 19])) if mode == "anneal" else 1)
