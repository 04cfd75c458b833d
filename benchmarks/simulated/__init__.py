"""Benchmarks on the simulator: the real controller and gate, with a virtual clock and modelled builders."""
