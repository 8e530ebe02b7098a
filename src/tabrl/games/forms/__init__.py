"""The forms in which a game can be given."""
