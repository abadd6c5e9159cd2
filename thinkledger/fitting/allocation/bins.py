"""Choosing a setting for each difficulty bin, as in Snell et al. The choice is cross-validated: it is learnt
on some problems and scored on the others.
"""

import numpy as np

from thinkledger.fitting.allocation.voting import Spending
from thinkledger.schema.arrays import Floats, Ints

FOLDS = 5
N_BINS = 3
MARGIN_SHARE = 0.01
"""A bin gets the cheapest setting whose score, from 0 to 1, is within this margin of the bin's best."""


def by_known_bin(settings: Spending, bins: Ints, seed: int) -> Spending:
    """What each problem scores and spends under the setting that the other folds chose for its bin.

    `settings` holds (problems, settings) arrays. `bins` is (problems,), such as a data set's levels.
    """
    one_order = Spending(settings.share[:, None], settings.tokens[:, None], settings.samples[:, None])
    folds = folds_of(len(bins), seed)
    return _cross_fitted(one_order, [bins[:, None]] * FOLDS, folds)


def by_first_length(settings: Spending, first_tokens: Floats, seed: int) -> Spending:
    """Like `by_known_bin`, but the bins are quantiles of the length of the first sample.

    `settings` holds (problems, orders, settings) arrays, and `first_tokens` is (problems, orders). Every
    setting must include that first sample, so that the policy has paid for what it looks at.
    """
    folds = folds_of(len(first_tokens), seed)
    inner = np.arange(1, N_BINS) / N_BINS
    bins = [
        np.searchsorted(np.quantile(first_tokens[folds != fold], inner), first_tokens)
        for fold in range(FOLDS)
    ]
    return _cross_fitted(settings, bins, folds)


def folds_of(n_problems: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(n_problems) % FOLDS


def _cross_fitted(settings: Spending, bins_by_fold: list[Ints], folds: Ints) -> Spending:
    chosen = np.zeros(settings.share.shape[:2], np.int64)
    for fold, bins in enumerate(bins_by_fold):
        scored = np.broadcast_to((folds == fold)[:, None], bins.shape)
        for one_bin in np.unique(bins[scored]):
            alike = ~scored & (bins == one_bin)
            taught_by = alike if alike.any() else ~scored
            share, tokens = settings.share[taught_by].mean(axis=0), settings.tokens[taught_by].mean(axis=0)
            good_enough = share >= share.max() - MARGIN_SHARE
            chosen[scored & (bins == one_bin)] = np.where(good_enough, tokens, np.inf).argmin()
    columns = (settings.share, settings.tokens, settings.samples)
    return Spending(
        *(np.take_along_axis(one, chosen[..., None], axis=2).mean(axis=(1, 2)) for one in columns)
    )
