"""Whether two problems are the same: by a digest of their code and data, and by a replay."""
