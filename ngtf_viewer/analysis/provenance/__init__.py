"""What became of each node from one graph to the next: matching, fusion, tracing and diffs."""
