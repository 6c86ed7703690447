"""Dot files, and the SVG, PNG and PDF pictures that Graphviz makes of them."""
