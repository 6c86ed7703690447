"""From the model and its findings to files and text. Nothing here knows a producer."""
