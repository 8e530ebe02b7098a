"""Gymnasium environments: their spaces, their tables, and stepping them."""
