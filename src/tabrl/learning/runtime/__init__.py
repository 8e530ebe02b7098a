"""Driving the compiled loop, and keeping what it learns."""
