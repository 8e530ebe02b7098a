"""Decisions from records of past decisions: reading logs, counting them, and estimates from them."""
