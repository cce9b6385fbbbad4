"""The unrolled architecture: constant weights as a pipelined graph of shifts and adds."""
