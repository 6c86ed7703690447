"""The nGraph bridge and OpenVINO-TensorFlow, which share a dump layout and a log."""
