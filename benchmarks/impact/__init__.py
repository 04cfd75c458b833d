"""Measures `phasegate impact`: its risk levels, its tests and its speed. Run `python -m benchmarks.impact`."""
