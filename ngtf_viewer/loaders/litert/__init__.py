"""LiteRT, formerly TensorFlow Lite: a converted model, and what delegates took of it."""
