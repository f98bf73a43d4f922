"""Timing, baselines and encoder benchmarks."""
