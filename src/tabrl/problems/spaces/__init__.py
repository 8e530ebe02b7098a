"""The user's names for states and actions, and the indices that stand for them."""
