"""A layered layout in near-linear time, for drawings that are too large or too tangled for Graphviz."""
