"""Agents: their settings, and the compiled rules that those build."""
