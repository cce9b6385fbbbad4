"""Plants single faults in generated Verilog, and tells by long random simulation whether one changes behaviour."""

import re

import numba
import numpy as np

from neuroloom.sim import vectors
from neuroloom.sim.compiled.machine import Machine

_SWAPS = {"+": "-", "-": "+", "&": "|", "|": "&", "^": "|", "==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">="}


def _other_constant(match, rng):
    bits = int(match[1])
    return f"{bits}'h{int(match[3], {'h': 16, 'd': 10}[match[2]]) ^ 1 << int(rng.integers(bits)):x}"


# For each kind of fault: where it can go, and what it puts there.
FAULTS = {
    "operator": (r"(?<=[\w\])} ] )(?:[-+&|^<>]|[=!<]=)(?= .*;)", lambda match, rng: _SWAPS[match[0]]),
    "inverter": (r"(?<== )[~!] (\(\*.*?\*\) )?", lambda match, rng: ""),
    "constant": (r"(\d+)'([hd])([0-9a-f]+)\b", _other_constant),
    "select": (r"(?<== )[^=?;]+(?= \? )", lambda match, rng: f"1'h{rng.integers(2)}"),
    "stuck": (r"(?<=[ <]= )[^;]+(?=;)", lambda match, rng: "-1" if rng.integers(2) else "0"),
    "condition": (r"(?<=if \()[^)]+(?=\))", lambda match, rng: f"1'h{rng.integers(2)}"),
}


def _sites(lines, kind):
    for number, line in enumerate(lines):
        statement = re.match(r"\s*(assign .*? =|.*? <=|\w+\[\d+\] =|if) ", line)
        if statement and "probe_" not in line:
            start = 0 if kind == "condition" else statement.end() - (kind in ("stuck", "select", "inverter"))
            yield from ((number, match) for match in re.compile(FAULTS[kind][0]).finditer(line, start))


def plant(verilog, count, rng):
    """Yields the kind of each fault, the faulty line, and the whole Verilog with it."""
    lines = verilog.splitlines(keepends=True)
    sites = {kind: list(_sites(lines, kind)) for kind in FAULTS}
    # Each kind takes its turn for as long as it has sites left.
    order = [(turn, kind, k) for kind in FAULTS for turn, k in enumerate(rng.permutation(len(sites[kind])))]
    for _, kind, k in sorted(order)[:count]:
        number, match = sites[kind][k]
        line = lines[number][: match.start()] + FAULTS[kind][1](match, rng) + lines[number][match.end() :]
        yield kind, f"{number + 1}: {line.strip()}", "".join([*lines[:number], line, *lines[number + 1 :]])


@numba.njit
def _drive(step, state, pins, beats, lasts, noise, shown):
    """Offers `beats` with random pauses, stalls and resets. Returns a checksum of the pins at each clock."""
    reset, data, valid, ready, last, out_valid, out_ready = pins
    sums, sent = np.zeros(len(noise), np.int64), 0
    for clock in range(len(noise)):
        state[reset], state[out_ready] = noise[clock, 0], noise[clock, 2]
        state[valid] = (state[valid] or noise[clock, 1]) and not noise[clock, 0]
        state[data : data + beats.shape[1]], state[last] = beats[sent], lasts[sent]
        step(state.ctypes.data)
        if not noise[clock, 0]:
            sums[clock] = state[ready] * state[valid] + 2 * state[out_valid]
            for place in shown if state[out_valid] else shown[:0]:
                sums[clock] = sums[clock] * 1000003 + state[place]
        if state[valid] and state[ready]:
            sent, state[valid] = (sent + 1) % len(beats), 0
    return sums


def behaviour(verilog, build, clocks=1_000_000):
    """What the ports do under a fixed stimulus of ordinary, extreme, malformed and interrupted packets."""
    rng, port = np.random.default_rng(0), build.input
    codes = np.vstack(
        [vectors.corner_cases(build.design, rng), vectors.mixed(build.design, build.samples, 20_000, rng)]
    )
    if not vectors.takes_seeds(build.design):
        wild = rng.random(len(codes)) < 0.05
        codes[wild] = rng.integers(port.lane.low, port.lane.high, codes[wild].shape, endpoint=True)
    beats = port.pack(codes).reshape(-1, port.beat_bytes).copy()
    lasts = np.arange(len(beats)) % port.beats == port.beats - 1
    lasts ^= rng.random(len(beats)) < 0.01 / port.beats
    shares = np.repeat(rng.choice([0.02, 0.5, 1, 1], (clocks // 2000, 3)), 2000, axis=0)
    shares[:, 0] = 1e-4
    noise = rng.random((clocks, 3)) < shares
    noise[0, 0] = True
    machine = Machine({"core.v": verilog.encode()}, "read_verilog -nosynthesis core.v", build.top)
    names = ("rst", "s_axis_tdata", "s_axis_tvalid", "s_axis_tready", "s_axis_tlast", "m_axis_tvalid", "m_axis_tready")
    widths = {"m_axis_tdata": build.output.beat_bytes, "m_axis_tlast": 1}
    widths |= {name: 8 for name in machine.ports if name.startswith("status_")}
    shown = np.concatenate([machine.ports[name] + np.arange(width) for name, width in widths.items()])
    pins = np.array([machine.ports[name] for name in names])
    return _drive(machine.step, machine.state, pins, beats, lasts, noise, shown)
