"""The start-up hook. `capture` puts this folder on the command's PYTHONPATH.

It runs in the user's interpreter, so it keeps to Python 3.6 and the standard library, and imports nothing
from ngtf_viewer. Annotations that need a newer Python are quoted.
"""
