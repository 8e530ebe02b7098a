"""The user's own update and choice, which the loop calls by address."""
