"""The folder that Grappler's meta-optimiser dumps into."""
