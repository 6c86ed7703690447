"""Measurements of speed, memory and accuracy. docs/performance.md holds the results."""
