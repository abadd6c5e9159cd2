"""Choosing among options: the Pareto frontier, the winner's curse, promises, races, cascades and
deadlines.
"""
