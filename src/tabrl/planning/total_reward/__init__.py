"""Planning without a discount."""
