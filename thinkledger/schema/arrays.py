"""The array types that statistics and evidence share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

NO_VOTE = -1
RIGHT_VOTE = 0
"""The vote for a right answer. Wrong answers have higher votes, and other right ones are below `NO_VOTE`."""


def is_right(votes: Ints) -> Bools:
    right: Bools = (votes == RIGHT_VOTE) | (votes < NO_VOTE)
    return right
