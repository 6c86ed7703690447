"""Writes nested_2.json or nested_3.json: a model with shared layers, op layers and nested models.

Run it with `keras` or `tf_keras` as its argument.
"""

import importlib
import sys
from pathlib import Path

keras = importlib.import_module(sys.argv[1])
layers = keras.layers

p, q = keras.Input((4,), name="p"), keras.Input((4,), name="q")
both = [layers.Dense(4, name="left")(p), layers.Dense(4, name="right")(q)]
pair = keras.Model({"q": q, "p": p}, both, name="pair")
tail = keras.Sequential(
    [keras.Input((4,)), layers.ReLU(name="relu"), layers.Dense(2, name="end")], name="tail"
)

a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
shared = layers.Dense(4, name="shared")
first = pair({"q": shared(a), "p": b})
second = pair({"p": shared(first[1]), "q": first[0] * first[1]})
model = keras.Model([a, b], {"score": tail(second[0]), "extra": second[1]}, name="nested")
Path(f"nested_{keras.__version__[0]}.json").write_text(model.to_json() + "\n")
