"""The profiles of TensorFlow and JAX, as the events of XLA's instructions."""
