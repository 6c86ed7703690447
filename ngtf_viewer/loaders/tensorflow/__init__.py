"""TensorFlow's own files, which the producers that build on TensorFlow read too."""
