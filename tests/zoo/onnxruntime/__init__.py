"""ONNX Runtime's part of the zoo."""
