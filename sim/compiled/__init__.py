"""A two-state, one-clock simulator: Yosys reads the design and LLVM compiles it, in this process.

It serves Verilog and netlists alike. C++ simulators take minutes to compile wide vectors and netlists.
"""
