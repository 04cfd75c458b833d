"""Fits the weights of the test ranking. Needs PyTorch: see benchmarks/impact/fit/requirements.txt."""
