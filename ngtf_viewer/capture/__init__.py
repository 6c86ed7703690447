"""Runs the user's command with a compiler's dump switches on."""
