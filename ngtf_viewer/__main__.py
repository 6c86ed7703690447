"""`python -m ngtf_viewer`."""

from ngtf_viewer.cli import main

main(prog_name="ngtf-viewer")
