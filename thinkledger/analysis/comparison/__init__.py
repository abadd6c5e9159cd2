"""Comparing configurations: two at each budget, or all that bear on the output-length study."""
