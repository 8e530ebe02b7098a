"""Passes over the rows and bytes of a log."""
