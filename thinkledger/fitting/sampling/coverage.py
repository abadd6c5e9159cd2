"""pass@k: the chance that at least one of k samples is right. Using it takes a verifier."""

from collections.abc import Sequence

import numpy as np

from thinkledger.schema.arrays import Floats, Ints


def pass_at_k(n_samples: Ints, n_correct: Ints, ks: Sequence[int]) -> Floats:
    """(problems, ks) pass@k from 0 to 1, by the unbiased 1 − C(n − c, k) / C(n, k). NaN where k exceeds n."""
    wanted = np.array(ks, dtype=np.int64)
    pairs, pair_of_problem = np.unique(np.column_stack([n_samples, n_correct]), axis=0, return_inverse=True)
    shares = np.full((len(pairs), len(ks)), np.nan)
    for row, (n, correct) in zip(shares, pairs, strict=True):
        known = wanted <= n
        drawn = np.arange(wanted[known].max(initial=0))
        all_wrong = np.cumprod(np.maximum(n - correct - drawn, 0) / (n - drawn))
        row[known] = 1 - all_wrong[wanted[known] - 1]
    return shares[pair_of_problem.ravel()]


def one_rate_coverage(mean_rate: float, k: int) -> float:
    """The synthesis paper's pass@k, 1 − (1 − p)^k, which gives every problem the same success rate p.

    It is true of one problem, and too high for a benchmark, whose problems differ in difficulty.
    """
    return 1 - (1 - mean_rate) ** k
