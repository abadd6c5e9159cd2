"""Questions put to a ledger: each module reads evidence, calls `fitting` and returns a result."""
