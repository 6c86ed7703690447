"""Opens calls and encapsulated clusters, so that every command sees one flat graph."""
