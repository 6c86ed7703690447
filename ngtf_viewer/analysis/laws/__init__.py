"""Checks that any correct answer passes, whatever the model. Each yields a sentence per broken claim."""
