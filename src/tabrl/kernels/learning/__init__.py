"""The learning loop and the pieces that it is composed from: a world, a behaviour and a rule."""
