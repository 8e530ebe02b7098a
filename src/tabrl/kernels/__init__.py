"""Everything Numba compiles. Indices and arrays only; callers validate what they pass."""
