"""Compares the tensors that two runs recorded."""
