"""Exact answers about given policies in a known game."""
