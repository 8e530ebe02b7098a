"""Known models: their arrays, and the ways to build and check one."""
