"""What the user's compiled code calls, and what calls it."""
