"""A race in a terminal."""

from thinkledger.reports.terminal import print_line, print_table
from thinkledger.reports.text.formatting import score_heading
from thinkledger.runs.sweep.sweep_results import RacedOption, RaceResult
from thinkledger.schema.amounts import dollars
from thinkledger.schema.wording import counted

_ENDINGS = {
    "clear": "The race ended because its answer is clear",
    "problems": "The race ended because the problems ran out",
    "max-usd": "The race ended because --max-usd is spent",
}
_REASONS = {
    None: "still in",
    "beaten": "too far behind {}",
    "no-better": "at most a point above {}",
    "costlier": "dearer than {}, which will do",
    "over-limit": "over a limit",
    "under-min-score": "under --min-score",
    "max-usd": "set aside to save money; not shown to be worse",
}


def show_race(race: RaceResult, measure: str) -> None:
    print_line(race.headline, "bold")
    choice = race.choice
    if choice and choice.score is not None:
        print_line(
            f"It scored {choice.score:.1f}% on {counted(choice.n_problems, 'problem')} (95% interval"
            f" {_interval(choice)})."
        )
    open_options = sum(one is not choice and one.dropped in (None, "max-usd") for one in race.options)
    if open_options and race.ended != "clear":
        print_line(f"{_ENDINGS[race.ended]}, with {counted(open_options, 'other option')} not ruled out.")
    else:
        print_line(f"{_ENDINGS[race.ended]}.")
    if race.spent_percent is not None:
        saved = f"{race.saved_tokens:,} tokens" if race.saved_usd is None else dollars(race.saved_usd)
        print_line(
            f"It took about {race.spent_percent:.0f}% of the cost of every option on all {race.n_problems:,}"
            f" problems, and saved about {saved}."
        )
    priced = any(one.usd_per_1k is not None for one in race.options)
    print_table(
        (
            "option",
            "problems",
            score_heading(measure),
            "95% interval",
            "$ per 1,000" if priced else "mean tokens",
            "result",
        ),
        [
            (
                one.label,
                one.n_problems,
                None if one.score is None else f"{one.score:.1f}",
                _interval(one),
                one.usd_per_1k if priced else one.mean_tokens and round(one.mean_tokens),
                "chosen" if one is choice else _REASONS[one.dropped].format(one.by),
            )
            for one in race.options
        ],
    )
    print_line("`thinkledger recommend`, with the same limits, gives the request to send.")


def _interval(option: RacedOption) -> str:
    return f"{option.low:.1f} to {option.high:.1f}"
