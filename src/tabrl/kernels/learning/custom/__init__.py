"""The user's own update and choice, as pieces of the loop."""
