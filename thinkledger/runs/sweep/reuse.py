"""Which stored replies a run can keep. A reply is paid for again only if something could have changed it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from thinkledger.ledger.attempt_store import stored_budgets
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import list_runs
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.ledger.verdict_store import is_ours
from thinkledger.runs.sweep.identity import identity_beside, is_asked_for
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import OUTDATED_BY, PENDING, Attempt, Problem, Run
from thinkledger.schema.vocabulary import Budget
from thinkledger.schema.wording import counted, some_names

SampleKey = tuple[str, int]
"""A problem's id, and the number of one of its samples."""
Wanted = Mapping[SampleKey, Collection[Budget]]

_CAP = "output_cap"
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True)
class Reuse:
    """A stored run, and how much of it the requested run can reuse."""

    source: StoredRun
    reworded: Collection[str]
    """The ids of problems that the model would now be asked differently."""
    rescored: Collection[str]
    """The ids of problems that are asked alike, but have another gold or reference."""
    below_tokens: int | None = None
    """The lower output cap, if the two runs' caps differ. Shorter replies were unaffected, and are kept."""
    wanted: Wanted = field(default_factory=dict)
    """Under another cap only these are kept. Of any others, the run would have just the short replies."""
    replaces: Sequence[Run] = ()
    """The runs to supersede: those of the same settings on another version of the data set."""

    @property
    def continues(self) -> bool:
        """Whether the stored run itself goes on. If not, a new one begins with copies of its attempts."""
        return not (self.reworded or self.rescored or self.below_tokens)

    def kept_ids(self, problems: Collection[str]) -> list[str]:
        return [one for one in problems if one in self.source.problems and one not in self.reworded]

    def held(self, problems: Collection[str]) -> dict[SampleKey, set[Budget]]:
        """For each sample, the budgets whose stored attempts can be kept."""
        if self.continues:
            return stored_budgets(self.source.ledger, self.source.run.id)
        held: dict[SampleKey, set[Budget]] = {}
        for attempt in self.copies(problems):
            held.setdefault((attempt.problem_id, attempt.sample), set()).add(attempt.budget)
        return held

    def is_same_data_set(self, problems: Collection[str]) -> bool:
        """Whether most of the stored run's problems are among these, in the same words."""
        return len(self.kept_ids(problems)) > len(self.source.problems) / 2

    def is_selective(self) -> bool:
        """Whether so many replies reached the lower cap that asking again for just those could bias a score.

        A service that samples answers some of them briefly the second time, while no kept reply grows longer.
        """
        if not self.below_tokens:
            return False
        stored = self.source.attempts_of(self.kept_ids(_problem_ids(self.wanted)))
        answered = [one for one in stored if self._is_wanted(one) and one.verdict.status != "refused"]
        n_long = sum(not _ended_below(one, self.below_tokens) for one in answered)
        return n_long > _NEGLIGIBLE_SHARE * len(answered)

    def without_bias(self) -> "Reuse":
        """The reuse that is sound at a service which does not repeat its replies."""
        return replace(self, wanted={}) if self.is_selective() else self

    def _is_wanted(self, attempt: Attempt) -> bool:
        return attempt.budget in self.wanted.get((attempt.problem_id, attempt.sample), ())

    def new_run(self, asked: Run) -> Run:
        """The run that begins with the copies. It asks in their words, which may be older than today's."""
        run = self.source.run
        return asked.replace(
            identity=identity_beside(run, asked.settings),
            settings=run.settings | cap_of(asked),
            grading=run.grading,
            scorer=run.scorer,
        )

    def copies(self, problems: Collection[str]) -> Iterator[Attempt]:
        for attempt in self.source.attempts_of(self.kept_ids(problems)):
            if self.below_tokens and not (
                self._is_wanted(attempt) and _ended_below(attempt, self.below_tokens)
            ):
                continue
            verdict = attempt.verdict
            is_stale = attempt.problem_id in self.rescored and is_ours(verdict.status, verdict.grader_version)
            yield attempt._replace(verdict=PENDING) if is_stale else attempt

    def notice(self) -> Notice:
        name = self.source.run.name
        if self.below_tokens:
            return Notice(
                "new-run",
                f"The run {name} has another --output-cap, so this is a new run. It reuses the replies that"
                f" ended below {self.below_tokens:,} tokens, and asks for the others again. If the service"
                " turns out not to repeat its replies, all may have to be asked for again.",
            )
        changed = [*self.reworded, *self.rescored]
        state = "is superseded" if self.source.run in self.replaces else "stays as it is"
        return Notice(
            "new-run",
            f"{counted(len(changed), 'problem')} ({some_names(changed)}) had another text or gold in the run"
            f" {name}. That run {state}, and a new one reuses the replies to every unchanged text.",
        )


def matching_runs(runs: Iterable[Run], asked: Run) -> list[Run]:
    return [run for run in runs if is_asked_for(run, asked.settings, asked.benchmark)]


def find_reuse(
    ledger: Ledger, asked: Run, problems: Mapping[str, Problem], wanted: Wanted, *, for_app: bool
) -> Reuse | None:
    """The current run with the same settings or, failing that, one whose settings differ only in the cap.

    `problems` are all those of the data set, so that a correction past `--limit` is seen too. Of several
    runs, it is the one that has most of them, and then the one that holds most of what is wanted. Among
    equals, one that can go on comes first, and then the newest.
    """
    sweeps = list_runs(ledger, origin="sweep")[::-1]

    def reuse_of(run: Run) -> Reuse:
        reuse = compare_problems(StoredRun(ledger, run), problems, for_app=for_app)
        return replace(reuse, below_tokens=lower_cap(run, asked), wanted=wanted)

    def worth(reuse: Reuse) -> tuple[int, int, bool]:
        held = reuse.held(_problem_ids(wanted))
        n_held = sum(len(held[key].intersection(wanted[key])) for key in held.keys() & wanted.keys())
        return len(reuse.kept_ids(problems)), n_held, reuse.continues

    alike = [reuse_of(run) for run in matching_runs(sweeps, asked)]
    found = alike or [
        reuse_of(run)
        for run in sweeps
        if OUTDATED_BY not in run.environment
        and is_asked_for(run, asked.settings | cap_of(run), asked.benchmark)
    ]
    if not found:
        return None
    best = max(found, key=worth) if len(found) > 1 else found[0]
    versions = [one for one in alike if one.is_same_data_set(problems)]
    return replace(
        best, replaces=[one.source.run for one in versions if not (one.continues and best.continues)]
    )


def cap_of(run: Run) -> dict[str, int | None]:
    """The run's output cap as a setting. Empty if its method has none."""
    return {_CAP: run.settings[_CAP]} if _CAP in run.settings else {}


def lower_cap(one: Run, other: Run) -> int | None:
    """The lower of two runs' output caps, or None if they are the same."""
    caps = {*cap_of(one).values(), *cap_of(other).values()}
    return min(filter(None, caps)) if len(caps) > 1 else None


def compare_problems(source: StoredRun, problems: Mapping[str, Problem], *, for_app: bool = False) -> Reuse:
    """Find the problems that differ from the stored run's.

    For an app, which sees all columns, those count.
    """
    reworded, rescored = {}, {}
    for problem_id, problem in problems.items():
        held = source.problems.get(problem_id, problem)
        if _what_is_asked(held) != _what_is_asked(problem) or (for_app and held.columns != problem.columns):
            reworded[problem_id] = problem
        elif _is_scored_differently(held, problem):
            rescored[problem_id] = problem
    return Reuse(source, reworded, rescored)


def _problem_ids(wanted: Wanted) -> set[str]:
    return {problem_id for problem_id, _ in wanted}


def _what_is_asked(problem: Problem) -> object:
    return problem.messages or problem.question, problem.tools, problem.tool_choice, problem.response_format


def _is_scored_differently(held: Problem, problem: Problem) -> bool:
    if (held.gold or None) != (problem.gold or None) or held.accepted != problem.accepted:
        return True
    if held.answer_type != problem.answer_type or held.choices != problem.choices:
        return True
    return held.reference is not None and held.reference != problem.reference


def _ended_below(attempt: Attempt, tokens: int) -> bool:
    has_ended = attempt.verdict.status != "refused" and not attempt.truncated
    return has_ended and attempt.tokens is not None and attempt.tokens < tokens
