"""What to deploy: the options that a benchmark has, their frontiers, and a recommendation."""
