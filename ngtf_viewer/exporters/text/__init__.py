"""Answers in words, as lines for the terminal and the page."""
