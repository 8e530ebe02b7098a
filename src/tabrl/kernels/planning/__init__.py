"""The loops of planning, over the arrays of `tabrl.planning.bellman.SparseModel`. `tiers` runs them."""
