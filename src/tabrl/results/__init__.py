"""What the verbs return, and how it is stored. Nothing here needs Numba."""
