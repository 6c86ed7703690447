"""ONNX model files, read without their weights."""
