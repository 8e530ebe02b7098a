"""Compiling the user's plain Python, so that it means what it means in Python, or raises."""
