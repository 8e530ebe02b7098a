"""Speed and quality, each beside its baseline in one run: `python -m benchmarks [PART ...]`."""
