"""Problems given as the user's own step and reset functions."""
