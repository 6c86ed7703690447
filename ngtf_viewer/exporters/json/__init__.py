"""The commands' answers as JSON. docs/json.md describes it, and it only ever grows."""
