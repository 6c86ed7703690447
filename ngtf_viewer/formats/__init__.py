"""File formats: their syntax alone, with no knowledge of which compiler wrote them."""
