"""Adaptive policies, replayed on stored attempts.

A policy decides from answers and token counts that it has paid for. It only ever asks whether two votes
are equal; which of them is right is looked up afterwards, to score it.
"""
