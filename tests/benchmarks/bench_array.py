"""The MAC array at 8 bits. Targets: 85% busy at 48 MHz in 2,500 LUT4 on iCEBreaker; 1 µs at 120 MHz on ULX3S."""

from common import case, limit, simulated_cycles, table

import neuroloom


def measure(folder, name, board, lanes=None):
    report = neuroloom.build(*case(name), folder, bits=8, board=board, lanes=lanes)
    cycles, used = simulated_cycles(folder), neuroloom.synth(folder)
    return {
        "network": name,
        "board": board,
        "lanes": report["array"]["lanes"],
        "busy": f"{report['array']['busy']:.0%}",
        "latency, interval": f"{cycles[0]}, {cycles[1]}",
        "as reported": cycles == (report["cycles"]["latency"], report["cycles"]["interval"]),
        "LUT4 core, with link": f"{used['core']['lut4']}, {used['lut4']}",
        "LUT4 estimated": report["estimate"]["lut4"],
        "DSP, RAM": f"{used['core']['dsp']}, {used['core']['bram']}",
        "as estimated": all(used["core"][key] == report["estimate"][key] for key in ("dsp", "bram")),
        "clock, Fmax": f"{used['clock_mhz']:g}, {used['fmax_mhz']:.1f}",
        "critical path": limit(used),
        "latency µs": cycles[0] / used["clock_mhz"],
        "samples/s": f"{used['clock_mhz'] * 1e6 / cycles[1]:,.0f}",
    }


def main(folder):
    runs = [(name, "icebreaker", 16) for name in ("digits", "gesture", "jet")] + [("sigmoid", "icebreaker")]
    runs += [("digits", board) for board in ("tangnano9k", "tangnano20k", "ulx3s")]
    table("MAC array", (measure(folder, *run) for run in runs))
