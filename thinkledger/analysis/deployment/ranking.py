"""Putting candidates on one scale: their scoreboard, the scores to rank by, and the scores to expect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from thinkledger.analysis.deployment.choosing import by_cost
from thinkledger.analysis.deployment.options import Candidate, Candidates, Measurement
from thinkledger.analysis.deployment.setting_names import names_of
from thinkledger.analysis.deployment.unequal_costs import on_all_problems
from thinkledger.fitting.intervals import Z
from thinkledger.fitting.selection.scoreboard import (
    Scoreboard,
    joined,
    paired_scores,
    problem_sets,
    published_scores,
)
from thinkledger.fitting.selection.winner import Contest
from thinkledger.schema.grouping import grouped
from thinkledger.schema.limits import LIMIT_NAMES
from thinkledger.schema.notices import Notice
from thinkledger.schema.wording import counted, some_names


def ranked(candidates: Candidates, seed: int = 0) -> Candidates:
    """The candidates with their scoreboard, and the scores that depend on other options but on no limit."""
    members = candidates.members
    if not members:
        return candidates
    measurements = [one.measurement for one in members if one.measurement]
    members, board, notices = (
        _paired(members, measurements) if measurements else (members, _published(members), [])
    )
    options = [
        replace(
            one.option,
            ranking_score=float(board.score[index] - board.caution[index]),
            own_score=one.option.score if board.is_short[index] else None,
            missing_percent=float(board.best[index] - board.worst[index]),
        )
        for index, one in enumerate(members)
    ]
    if measurements:
        axes = [axis for axis in LIMIT_NAMES if any(one.cost(axis) is not None for one in options)]
        orders = [by_cost(options, axis) for axis in axes or ["tokens"]]
        sure = [[index for index in order if not board.caution[index]] or order for order in orders]
        expected = Contest(board, seed).expected_scores(sure).tolist()
        options = [replace(one, expected_score=score) for one, score in zip(options, expected, strict=True)]
    members = [replace(one, option=option) for one, option in zip(members, options, strict=True)]
    warnings = [*candidates.warnings, *notices]
    return replace(candidates, members=members, board=board, warnings=warnings)


def with_setting_names(members: Sequence[Candidate]) -> list[Candidate]:
    names = iter(names_of([one.option.named for one in members if one.is_setting]))
    return [
        replace(one, option=replace(one.option, setting=next(names))) if one.is_setting else one
        for one in members
    ]


def _published(members: Sequence[Candidate]) -> Scoreboard:
    scores, lows, highs = np.array(
        [(one.option.score, one.option.low, one.option.high) for one in members], float
    ).T
    return published_scores(scores, (highs - lows) / (2 * Z))


def _paired(
    members: Sequence[Candidate], measurements: Sequence[Measurement]
) -> tuple[Sequence[Candidate], Scoreboard, list[Notice]]:
    """The members with costs that can be compared, and their scoreboard."""
    boards, order, notices = [], list[int](), list[Notice]()
    scaled: list[Candidate] = []
    for places in grouped(range(len(members)), lambda index: measurements[index].problem_set.number).values():
        shares = np.array([measurements[index].shares for index in places])
        missing = np.array([measurements[index].missing for index in places])
        notices += _other_golds([measurements[index] for index in places])
        for rows in problem_sets(~np.isnan(shares)):
            boards.append(
                paired_scores(shares[rows], missing[rows], measurements[places[0]].problem_set.groups)
            )
            own = [places[row] for row in rows]
            order += own
            together = on_all_problems([members[index] for index in own], boards[-1].is_short)
            scaled += together
            notices += _unequal(together, [measurements[index] for index in own], boards[-1])
    if len(boards) > 1:
        message = (
            f"The runs fall into {len(boards)} sets whose problems cannot be matched by id and gold."
            " Across sets, scores are compared as independent, and the problems may differ."
        )
        notices.append(Notice("unpaired", message))
    as_given = np.argsort(order)
    return [scaled[index] for index in as_given], joined(boards).of(as_given), notices


def _other_golds(measurements: Sequence[Measurement]) -> Iterator[Notice]:
    """A warning if runs give one question different golds, as when only one was swept after a correction."""
    problems = measurements[0].problem_set.problems
    versions = grouped(range(len(problems)), lambda index: (problems[index].id, problems[index].question))
    disputed = [places for places in versions.values() if len({problems[one].gold for one in places}) > 1]
    if not disputed:
        return
    runs = {one.attempts.run.id: one for one in measurements}
    newest = runs[max(runs)]
    elsewhere = np.setdiff1d(np.concatenate(disputed), newest.columns)
    others = [one.attempts.run.name for one in runs.values() if np.isin(one.columns, elsewhere).any()]
    yield Notice(
        "different-problems",
        f"{some_names(others)} and {newest.attempts.run.name} disagree on the golds of"
        f" {counted(len(disputed), 'problem')}, and each is scored by its own. If you have corrected them,"
        " sweep or ingest again whichever has the old golds. A sweep reuses its replies.",
    )


def _unequal(
    members: Sequence[Candidate], measurements: Sequence[Measurement], board: Scoreboard
) -> Iterator[Notice]:
    """A warning if some options ran on fewer problems. Its example is the best of each kind."""
    if not board.is_short.any():
        return
    scores = np.array([one.option.score for one in members])
    short, full = (int(np.where(among, scores, -1).argmax()) for among in (board.is_short, ~board.is_short))
    shares = np.array([measurements[full].shares, measurements[short].shares])
    shared = shares[:, ~np.isnan(shares).any(axis=0)]
    best, own = members[full].option, members[short].option
    message = (
        f"{board.is_short.sum():,} of {len(members):,} options lack some of the {best.n_problems:,} problems,"
        " and are compared with the others on the problems that they share."
    )
    if any(one.attempts.run.race for one in measurements):
        message += " They left a race early; the same sweep without --race measures the rest."
    elif shared.size:
        first, second = 100 * shared.mean(axis=1)
        message += (
            f" On {counted(shared.shape[1], 'shared problem')}, {best.in_words(brief=True)} scores"
            f" {first:.1f}%, and {own.in_words(brief=True)} {second:.1f}%."
        )
    if scaled := [one.option for one in members if one.measurement and one.measurement.cost_scales]:
        names = some_names(list(dict.fromkeys(one.source or one.model for one in scaled)))
        message += (
            f" The problems of {names} cost the other options more or less than the rest do, so its costs"
            " are scaled to stand for all of them."
        )
    yield Notice("different-problems", message)
