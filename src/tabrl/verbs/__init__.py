"""The verbs that take more than one kind of source, and pass each to its layer."""
