"""The methods that `solve` can use."""
