"""Optimises each model in this folder in a session, and offline with and without its numbers of heads.

The command is optimise.py HEADS WIDTH. Each MODEL.onnx gets a folder MODEL with the results.
"""

import sys
from pathlib import Path

import onnxruntime
from onnxruntime.transformers.optimizer import optimize_model

if __name__ == "__main__":
    heads, width = map(int, sys.argv[1:])
    for model in list(Path().glob("*.onnx")):
        session = Path(model.stem, "session")
        session.mkdir(parents=True)
        (session / "model.onnx").hardlink_to(model)
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(session / "optimized.onnx")
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        for name, sizes in (("offline", ()), ("with_heads", (heads, width))):
            optimize_model(str(model), "bert", *sizes).save_model_to_file(f"{model.stem}/{name}.onnx")
