"""MXNet's symbols."""
