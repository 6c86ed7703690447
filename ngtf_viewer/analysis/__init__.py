"""From the model to findings. Nothing here knows a producer or a file format."""
