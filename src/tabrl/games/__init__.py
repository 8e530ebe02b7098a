"""Several learners in one world: games, learning on them, and what can be said exactly about play."""
