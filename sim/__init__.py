"""Simulation of generated Verilog: cocotb benches, and a compiled simulator for whole data sets."""
