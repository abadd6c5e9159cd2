"""The ways of spending a budget, each written once for all engines."""
