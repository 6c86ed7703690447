"""The answers of `report`, `why` and `map`, assembled from the findings."""
