"""Accuracy and speed measurements. Run one with ``python -m benchmarks.<name>``."""
