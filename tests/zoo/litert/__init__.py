"""Keras and TensorFlow models, converted to LiteRT and run by its interpreter."""
