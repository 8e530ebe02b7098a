"""Exact answers from a known model."""
