"""Many runs: threads, processes, clusters and resuming."""
