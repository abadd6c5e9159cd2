"""Which stored replies a run can keep. A reply is paid for again only if something could have changed it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from thinkledger.ledger.attempt_store import stored_budgets
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import current_run_ids, every_run, list_runs, withdrawals
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.ledger.verdict_store import is_ours
from thinkledger.runs.sweep.identity import identity_beside, is_asked_for
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import COPIED_FROM, PENDING, SUPERSEDED_BY_EDIT, Attempt, Problem, Run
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
    outdated: Sequence[Run] = ()
    """The runs to supersede: those of the same settings on another version of the data set."""
    comes_back: bool = False
    """An edit had superseded the stored run, and its problems are now as they were."""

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
        """Whether most of the stored run's problems are asked again, and so are of the same data set."""
        return len(self.kept_ids(problems)) > len(self.source.problems) / 2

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
        is_superseded = self.source.run.superseded_by or self.source.run in self.outdated
        state = "is superseded" if is_superseded else "stays as it is"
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
    """Of the runs whose settings are the same, or differ only in the cap, the one that holds most of what is
    wanted. Among equals, one that can go on comes first, and then the newest.
    """
    sweeps = _reusable_sweeps(ledger)

    def reuse_of(run: Run) -> Reuse:
        return compare_problems(StoredRun(ledger, run), problems, for_app=for_app)

    def worth(reuse: Reuse) -> tuple[int, bool]:
        held = reuse.held(problems)
        n_held = sum(len(held[key].intersection(wanted[key])) for key in held.keys() & wanted.keys())
        return n_held, reuse.continues

    matching = matching_runs(sweeps, asked)
    # A run that began with no copies, as --fresh makes one, takes none from an older run later.
    fresh_id = max((run.id for run in matching if COPIED_FROM not in run.environment), default=0)
    other_caps = _with_other_caps((run for run in sweeps if run.id > fresh_id), asked)
    alike = [reuse_of(run) for run in matching]
    found = [*alike, *(replace(reuse_of(run), below_tokens=cap) for run, cap in other_caps)]
    if not found:
        return None
    best = max(found, key=worth) if len(found) > 1 else found[0]
    current = current_run_ids(ledger)
    if best.continues and best.source.run.id in current:
        return best
    version = best.source.problems if best.continues else problems
    outdated = [one.source.run for one in alike if one.is_same_data_set(version)]
    return replace(best, outdated=[run for run in outdated if run.id in current], comes_back=best.continues)


def _reusable_sweeps(ledger: Ledger) -> list[Run]:
    """The current sweeps, newest first, and then those that only edits of their problems have superseded."""
    sweeps, withdrawn = list_runs(ledger, origin="sweep")[::-1], withdrawals(ledger)
    edited = [
        run
        for run in every_run(ledger, origin="sweep")
        if run.environment.get(SUPERSEDED_BY_EDIT) and run.id not in withdrawn
    ]
    for successor in sweeps:  # The list grows, so that a chain of edits is followed back.
        sweeps += [run for run in edited if run.superseded_by == successor.id and run not in sweeps]
    return sweeps


def _with_other_caps(sweeps: Iterable[Run], asked: Run) -> Iterator[tuple[Run, int]]:
    """The runs whose settings differ only in the output cap, each with the lower of the two caps."""
    for run in sweeps:
        caps_differ = _CAP in run.settings and _CAP in asked.settings and _cap_of(run) != _cap_of(asked)
        if caps_differ and is_asked_for(run, asked.settings | _cap_of(run), asked.benchmark):
            yield run, min(filter(None, (run.settings[_CAP], asked.settings[_CAP])))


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
