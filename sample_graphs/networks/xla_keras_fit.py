"""Keras's fit, evaluate and predict, with a short last batch. Run under `capture --producer xla`."""

import keras
import numpy as np

layers = keras.layers
hidden, out = layers.Dense(16, activation="relu", name="hid"), layers.Dense(3, name="out")
model = keras.Sequential([keras.Input((8,)), hidden, layers.Dropout(0.1), out])
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile("adam", loss, metrics=["accuracy"], jit_compile=False)
random = np.random.default_rng(0)
x, y = random.random((70, 8), "f"), random.integers(0, 3, 70)
model.fit(x, y, epochs=2, batch_size=16, verbose=0)
model.evaluate(x, y, verbose=0)
model.predict(x, verbose=0)
