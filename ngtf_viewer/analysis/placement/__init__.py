"""Why nodes are on the host, and what would change if another op were supported."""
