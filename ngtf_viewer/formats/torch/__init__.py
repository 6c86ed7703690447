"""What `torch.compile` writes: its trace, the Python text within that, and its profile."""
