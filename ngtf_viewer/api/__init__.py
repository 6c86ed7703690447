"""Whole operations, from a location to a result. The commands and the public functions share them."""
