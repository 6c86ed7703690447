"""Turns findings into something drawable, for pictures, TensorBoard and the page alike."""
