"""The hook's table of recorders.

A recorder is a file in this package. It defines `before_import(module)`, `after_import(module)` or both,
and is loaded only when the script imports its module.
`dump` has what it needs to write and to patch safely.
"""

# The module that the script imports, the recorder's file, and the flag of `capture` that it needs, if any.
RECORDERS = [
    ("jax", "process", None),
    ("jax", "switches", None),
    ("jax", "jax_compilations", None),
    ("jax", "jax_modules", None),
    ("jax", "jax_profile", "profile"),
    ("ngraph_bridge", "bridges", None),
    ("openvino_tensorflow", "bridges", None),
    ("onnxruntime", "ort_sessions", None),
    ("tensorflow", "process", None),
    ("tensorflow", "switches", None),
    ("tensorflow", "tensorflow_traces", None),
    ("tensorflow", "tensorflow_profile", "profile"),
    ("tensorflow", "session_tensors", "tensors"),
    ("torch", "torch_profile", "profile"),
    ("torch._dynamo.eval_frame", "torch_trace", None),
    ("torch._dynamo.output_graph", "torch_graphs", None),
    ("ai_edge_litert.interpreter", "litert", None),
    ("tflite_runtime.interpreter", "litert", None),
    ("tensorflow.lite.python.interpreter", "litert", None),
    ("tensorflow.lite.python.lite", "litert_converter", None),
]
