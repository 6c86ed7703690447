"""Downloads a published model, and writes inputs for it: download.py FOLDER MODEL."""

import shutil
import sys

import numpy as np
from huggingface_hub import hf_hub_download

IDS = np.arange(3, 17).reshape(2, 7)
MODELS = {
    "minilm": (
        ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        {"input_ids": IDS, "attention_mask": (IDS < 15).astype(np.int64), "token_type_ids": IDS % 2},
    ),
    "piper": (
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        # The scales turn its noise off, so that two runs agree.
        {"input": IDS[:1] + 11, "input_lengths": np.array([7]), "scales": np.float32([0, 1, 0])},
    ),
}

if __name__ == "__main__":
    folder, name = sys.argv[1:]
    source, inputs = MODELS[name]
    shutil.copy(hf_hub_download(*source), f"{folder}/{name}.published.onnx")
    np.savez(f"{folder}/{name}.npz", **inputs)
