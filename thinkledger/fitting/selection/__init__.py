"""Choosing among options: who is undominated, what the winner is really worth, and who is on time."""
