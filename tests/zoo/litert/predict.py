"""Usage: predict.py MODEL INPUT  Runs a model's last signature once, as its user would."""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
if signatures := interpreter.get_signature_list():
    name = max(signatures)
    interpreter.get_signature_runner(name)(**{signatures[name]["inputs"][0]: np.load(sys.argv[2])})
else:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(sys.argv[2]))
    interpreter.invoke()
