"""ONNX models, and what ONNX Runtime says about a session."""
