"""The FlatBuffer of a LiteRT (TensorFlow Lite) model."""
