"""Who sits in each seat."""

Lineup = object
