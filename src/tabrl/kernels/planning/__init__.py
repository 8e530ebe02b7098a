"""Compiled pieces of planning. Their arrays are those of `tabrl.planning.bellman.SparseModel`."""
