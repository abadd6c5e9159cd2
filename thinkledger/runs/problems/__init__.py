"""The problems of a sweep: generated, downloaded by name, or read from a file."""

from thinkledger.runs.problems.datasets import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
