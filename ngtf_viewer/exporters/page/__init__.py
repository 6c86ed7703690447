"""The offline page: its data, and the scripts in `web` that show it."""
