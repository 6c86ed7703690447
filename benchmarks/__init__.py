"""Measurements of speed, memory and accuracy. docs/speed.md holds the results."""
