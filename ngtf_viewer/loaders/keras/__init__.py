"""The layer graphs that Keras saves, as opposed to the ops that TensorFlow runs."""
