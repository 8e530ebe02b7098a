"""PettingZoo's two interfaces, as games that can only be stepped."""
