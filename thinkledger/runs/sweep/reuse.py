"""Which stored replies a run can keep. A reply is paid for again only if something could have changed it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from thinkledger.ledger.attempt_store import stored_budgets
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import list_runs
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.ledger.verdict_store import is_ours
from thinkledger.runs.sweep.identity import identity_beside, is_asked_for
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import PENDING, Attempt, Problem, Run
from thinkledger.schema.vocabulary import Budget
from thinkledger.schema.wording import counted, some_names

SampleKey = tuple[str, int]
"""A problem's id, and the number of one of its samples."""
Wanted = Mapping[SampleKey, Collection[Budget]]

_CAP = "output_cap"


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

    @property
    def continues(self) -> bool:
        """Whether the stored run itself goes on. If not, a new one begins with copies of its attempts."""
        return not (self.reworded or self.rescored or self.below_tokens)

    def kept_ids(self, problems: Collection[str]) -> list[str]:
        return [one for one in problems if one in self.source.problems and one not in self.reworded]

    def count_held(self, wanted: Wanted) -> int:
        held = stored_budgets(self.source.ledger, self.source.run.id)
        kept = (key for key in held if key in wanted and key[0] not in self.reworded)
        return sum(len(held[key].intersection(wanted[key])) for key in kept)

    def new_run(self, asked: Run) -> Run:
        """The run that begins with the copies. It asks in their words, which may be older than today's."""
        run = self.source.run
        return asked.replace(
            identity=identity_beside(run, asked.settings),
            settings=run.settings | _cap_of(asked),
            grading=run.grading,
            scorer=run.scorer,
        )

    def copies(self, problems: Collection[str]) -> Iterator[Attempt]:
        for attempt in self.source.attempts_of(self.kept_ids(problems)):
            is_refused = attempt.verdict.status == "refused"
            if self.below_tokens and (is_refused or not _ended_below(attempt, self.below_tokens)):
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
                f" ended below {self.below_tokens:,} tokens, and asks for the others again. A service that"
                " samples may answer those more briefly this time; --fresh asks for every reply.",
            )
        changed = [*self.reworded, *self.rescored]
        return Notice(
            "new-run",
            f"{counted(len(changed), 'problem')} ({some_names(changed)}) had another text or gold in the run"
            f" {name}. That run stays as it is, and a new one reuses the replies to every unchanged text.",
        )


def matching_runs(runs: Iterable[Run], asked: Run) -> list[Run]:
    return [run for run in runs if is_asked_for(run, asked.settings, asked.benchmark)]


def find_reuse(
    ledger: Ledger, asked: Run, problems: Mapping[str, Problem], wanted: Wanted, *, for_app: bool
) -> Reuse | None:
    """Of the runs with the same settings, the one that holds most of what is wanted.

    Failing that, the newest whose settings differ only in the cap.
    """
    sweeps = list(reversed(list_runs(ledger, origin="sweep")))

    def reuse_of(run: Run) -> Reuse:
        return compare_problems(StoredRun(ledger, run), problems, for_app=for_app)

    alike = [reuse_of(run) for run in matching_runs(sweeps, asked)]
    if len(alike) > 1:
        return max(alike, key=lambda reuse: (reuse.count_held(wanted), reuse.continues))
    if alike or _CAP not in asked.settings:
        return next(iter(alike), None)
    for run in sweeps:
        if _CAP in run.settings and is_asked_for(run, asked.settings | _cap_of(run), asked.benchmark):
            lower_cap = min(filter(None, (run.settings[_CAP], asked.settings[_CAP])), default=None)
            return replace(reuse_of(run), below_tokens=lower_cap)
    return None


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


def _cap_of(run: Run) -> dict[str, int | None]:
    return {_CAP: run.settings[_CAP]} if _CAP in run.settings else {}


def _what_is_asked(problem: Problem) -> object:
    return problem.messages or problem.question, problem.tools, problem.tool_choice, problem.response_format


def _is_scored_differently(held: Problem, problem: Problem) -> bool:
    if (held.gold or None) != (problem.gold or None) or held.accepted != problem.accepted:
        return True
    if held.answer_type != problem.answer_type or held.choices != problem.choices:
        return True
    return held.reference is not None and held.reference != problem.reference


def _ended_below(attempt: Attempt, tokens: int) -> bool:
    return not attempt.truncated and attempt.tokens is not None and attempt.tokens < tokens
