"""XLA's HLO as text, in the forms that old and new versions print."""
