"""Runs a model, and saves the runtime's own account beside it: run.py MODEL INPUTS PROVIDER."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

if __name__ == "__main__":
    model, inputs, provider = sys.argv[1:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if provider == "CPU":
        options.optimized_model_filepath = "after.onnx"
    session = onnxruntime.InferenceSession(model, options, providers=[f"{provider}ExecutionProvider"])
    given = np.load(inputs)
    session.run(None, {each.name: given[each.name] for each in session.get_inputs()})
    partitions = [
        {"provider": each.ep_name, "nodes": [node.name for node in each.get_nodes()]}
        for each in session.get_provider_graph_assignment_info()
    ]
    Path("partitions.json").write_text(json.dumps(partitions))
