"""pass@k past the samples at hand, from the spread of problem difficulty.

Problems' success rates are taken to be Beta(a, b), so the unsolved share falls as k^−a. A few dozen
problems say little about a, which is why a plain fit errs; here it has a prior, and is integrated out.
A problem that has been solved stays solved: only the others are forecast.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from thinkledger.fitting.intervals import PSEUDO_PROBLEM_WEIGHT, TAIL, Estimate
from thinkledger.fitting.sampling.coverage import pass_at_k
from thinkledger.schema.arrays import Floats, Ints

USUAL_EXPONENT = 0.2
"""The centre of the prior on a. docs/sampling.md says where it comes from."""
# The prior on ln a is a mixture of normals, each given as (weight, width). The wide one lets unusual data
# overrule `USUAL_EXPONENT`.
_PRIOR_PARTS = ((0.95, 0.2), (0.05, 2.0))
# The interval uses a wider prior. It must also hold where a is unusual,
# which a few dozen problems cannot show.
_INTERVAL_PRIOR_PARTS = ((0.3, 0.2), (0.7, 2.0))

_A = np.exp(np.linspace(-5, 6, 221))[:, None]
_B = np.exp(np.linspace(-5, 12, 171))[None, :]
_DRAWS = 4000


def forecast_pass_at_k(n_samples: Ints, n_correct: Ints, ks: Sequence[int], seed: int = 0) -> list[Estimate]:
    """Forecast pass@k in percent for each k, from (problems,) counts.

    The interval allows for the choice of problems, the uncertainty in a and b, and the luck of new samples.
    """
    pairs, repeats = np.unique(np.column_stack([n_samples, n_correct]), axis=0, return_counts=True)
    n, correct = pairs.T
    likelihood = _likelihood(n, correct, repeats)
    posterior, cautious = (_posterior(likelihood, parts) for parts in (_PRIOR_PARTS, _INTERVAL_PRIOR_PARTS))
    estimates = []
    for k in ks:
        rng = np.random.default_rng(seed)
        drawn = rng.choice(cautious.size, _DRAWS, p=cautious)
        weights = rng.dirichlet(np.append(repeats, (PSEUDO_PROBLEM_WEIGHT,) * 2), _DRAWS)
        expected = np.where(n >= k, pass_at_k(n, correct, [k])[:, 0], correct > 0)
        simulated = np.tile(np.append(expected, (0, 1)), (_DRAWS, 1))
        for index in np.flatnonzero((n < k) & (correct == 0)):
            chance = _chance_of_a_first_success(int(n[index]), k).ravel()
            expected[index] = posterior @ chance
            simulated[:, index] = rng.binomial(repeats[index], chance[drawn]) / repeats[index]
        scores = 100 * (weights * simulated).sum(axis=1)
        value = 100 * float(np.average(expected, weights=repeats))
        low, high = np.quantile(scores, (TAIL, 1 - TAIL)).tolist()
        estimates.append(Estimate(value, min(low, value), max(high, value), float(scores.std())))
    return estimates


def _posterior(likelihood: Floats, prior_parts: Sequence[tuple[float, float]]) -> Floats:
    """The posterior probability of each cell of the flattened grid of a and b. The prior is flat in ln b."""
    distance = np.log(_A / USUAL_EXPONENT)
    prior = sum(weight / width * np.exp(-0.5 * (distance / width) ** 2) for weight, width in prior_parts)
    density: Floats = (prior * likelihood).ravel()
    return density / float(density.sum())


def _likelihood(n: Ints, correct: Ints, repeats: Ints) -> Floats:
    """The likelihood of the counts at each cell of the grid of a and b, divided by its largest value."""
    right = (gammaln(_A + correct) - gammaln(_A)) @ repeats
    wrong = (gammaln(_B.T + n - correct) - gammaln(_B.T)) @ repeats
    log_density = right[:, None] + wrong[None, :] + repeats.sum() * gammaln(_A + _B)
    for count in np.unique(n):
        log_density -= repeats[n == count].sum() * gammaln(_A + _B + count)
    likelihood: Floats = np.exp(log_density - log_density.max())
    return likelihood


def _chance_of_a_first_success(n: int, k: int) -> Floats:
    """The chance of a success in samples n + 1 to k after n failures, at each cell of the grid of a and b."""
    all_fail = gammaln(_B + k) - gammaln(_B + n) + gammaln(_A + _B + n) - gammaln(_A + _B + k)
    chance: Floats = np.clip(-np.expm1(all_fail), 0, 1)
    return chance
