"""Adaptive allocation (mechanism M4): what policies would have scored and spent on a run."""
