"""When two floats count as equal. Reordered float32 sums stay within these; a wrong kernel does not."""

RTOL = 1e-4
ATOL = 1e-5
