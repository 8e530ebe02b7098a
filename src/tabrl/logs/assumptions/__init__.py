"""Testing what an estimate from a log assumes, and refitting where it fails."""
