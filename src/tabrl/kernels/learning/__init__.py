"""The learning loop and its pieces: an environment, and learners of a table, a behaviour and a rule."""
