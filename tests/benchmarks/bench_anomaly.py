"""MLPerf Tiny's ad01, whole, on ULX3S. Targets: 55,000 inferences a second; reconstruction error within 1% of float."""

import numpy as np
from common import case, limit, simulated_cycles, table

import neuroloom


def main(folder):
    model, rows = case("ad01")
    report = neuroloom.build(model, rows, folder, board="ulx3s")
    floats, fixed = (np.square(neuroloom.run(folder, rows, on=on).outputs - rows).mean() for on in ("float", "rtl"))
    (latency, interval), used = simulated_cycles(folder), neuroloom.synth(folder, clock=120)
    row = {
        "error": report["accuracy"]["error"],
        "reconstruction: float, RTL": f"{floats:.4f}, {fixed:.4f} ({fixed / floats - 1:+.2%})",
        "lanes": report["array"]["lanes"],
        "latency, interval": f"{latency}, {interval}",
        "LUT4, DSP, RAM": f"{used['lut4']}, {used['dsp']}, {used['bram']}",
        "clock, Fmax": f"{used['clock_mhz']:g}, {used['fmax_mhz']:.1f}",
        "critical path": limit(used),
        "inferences/s": f"{used['clock_mhz'] * 1e6 / interval:,.0f}",
    }
    table("ad01 on ULX3S", [row])
