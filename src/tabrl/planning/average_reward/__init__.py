"""The long-run reward per step, where each ending leads to the next episode."""
