"""One run of a sweep: what is asked for, and what the ledger already holds of it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from thinkledger.engines.interface import Engine
from thinkledger.ledger.attempt_store import load_trace, read_attempts, traced_samples
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.run_store import every_run, list_runs, withdrawals, withdrawn_text
from thinkledger.runs.methods.job import Ceiling, Job, Method, Reward
from thinkledger.runs.methods.making import make_method
from thinkledger.runs.sweep.borrowing import Borrowed, borrow, lenders_to
from thinkledger.runs.sweep.reuse import Reuse, SampleKey, find_reuse, matching_runs
from thinkledger.runs.sweep.settings import Sweep
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.method_table import METHODS
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Attempt, Problem, Run, Trace
from thinkledger.schema.vocabulary import Budget, budget_order

_FEWEST_REFUSED = 12


class RunPlan:
    """What is wanted of one run, and what the ledger still lacks of it.

    Call `ask_for`, then `read_ledger` once the run is claimed, and `use` whenever its engine is opened.
    """

    def __init__(self, ledger: Ledger, sweep: Sweep, asked: Run, reward: Reward | None = None) -> None:
        self.sweep = sweep
        self.reward = reward
        self.run = asked
        """The stored run. Until there is one, its id is 0."""
        self.problems: dict[str, Problem] = {}
        self.budgets: list[Budget] = []
        self.samples = 0
        self.method: Method
        self.reuse: Reuse | None = None
        self.replaces: list[Run] = []
        """The runs that this one supersedes when it is stored."""
        self.borrowed = Borrowed()
        """What related runs hold of the rest. It is copied when the run begins."""
        self.is_begun = False
        """Whether this sweep has written to the run."""
        self.n_added = 0
        self._ledger = ledger
        self._asked = asked
        self._data_set: dict[str, Problem] = {}
        self._wanted: dict[SampleKey, tuple[Budget, ...]] = {}
        self._lacking: dict[SampleKey, set[Budget]] = {}
        self._traced: set[SampleKey] = set()
        self._prompt_tokens: dict[str, int] = {}
        self._begun: set[str] = set()
        self._refused: set[str] = set()
        self._was_given_up = False
        self.too_long: dict[str, str] = {}
        """By problem id, why its prompt does not fit the context. It is refused without a request."""

    def ask_for(self, sweep: Sweep, problems: Sequence[Problem], data_set: Sequence[Problem] = ()) -> None:
        """Add a sweep's budgets, samples and problems to what is wanted. A plan may name a run repeatedly.

        `data_set` also has the problems past the sweep's limit.
        """
        self.budgets = sorted({*self.budgets, *sweep.budgets}, key=budget_order)
        self.samples = max(self.samples, sweep.samples)
        known = [self.problems.setdefault(problem.id, problem) for problem in problems]
        if known != list(problems) or sweep.scoring.scorer_record != self.sweep.scoring.scorer_record:
            raise ThinkledgerError(
                f"The run {self.run.name} is asked for twice, with different problems or scorers. Give each"
                " data set a name of its own, and use `thinkledger regrade` to try another scorer."
            )
        self._data_set |= {problem.id: problem for problem in data_set} | self.problems
        for problem in problems:
            for key in ((problem.id, sample) for sample in range(sweep.samples)):
                earlier = self._wanted.get(key)
                self._wanted[key] = tuple({*earlier, *sweep.budgets}) if earlier else sweep.budgets

    def find_reuse(self) -> Reuse | None:
        return find_reuse(
            self._ledger, self._asked, self._data_set, self._wanted, for_app=self.sweep.app.is_given
        )

    def read_ledger(self) -> None:
        self.reuse = self.find_reuse()
        if self.reuse:
            source = self.reuse.source.run
            kept = set(self.reuse.kept_ids(self.problems))
            self._traced = {key for key in traced_samples(self._ledger, source.id) if key[0] in kept}
            self.run = source if self.reuse.continues else self.reuse.new_run(self._asked)
            self.replaces = [*self.reuse.replaces]
        self._find_lacking()

    def reuse_without_bias(self) -> None:
        """The service samples, so give up the replies that were kept only because they are short."""
        if self.reuse and (self.reuse.below_tokens or self.borrowed.attempts):
            self.reuse = self.reuse.without_bias()
            self._find_lacking(service_repeats=False)

    def _find_lacking(self, *, service_repeats: bool = True) -> None:
        held = self.reuse.held(self.problems) if self.reuse else {}
        self._lacking = {key: set(budgets) - held.get(key, set()) for key, budgets in self._wanted.items()}
        if not (self.reuse and self.n_lacking):
            return
        lenders = lenders_to(
            self.run, self.reuse.source, self.problems, self._lacking, self.sweep.app.is_given
        )
        if not service_repeats:
            lenders = (lender.without_bias() for lender in lenders)
        self.borrowed = borrow(lenders, self._lacking, begun=held.keys() | self._traced)
        for attempt in self.borrowed.attempts:
            self._lacking[attempt.problem_id, attempt.sample].remove(attempt.budget)

    def problems_of_run(self) -> dict[str, Problem]:
        """All the problems that the run will have. A corrected run keeps those past `--limit`."""
        if self.reuse and self.reuse.continues:
            return self.reuse.source.problems | self.problems
        if self.reuse and self.reuse.source.run in self.replaces:
            stored = self.reuse.source.problems
            return self.problems | {one: self._data_set[one] for one in stored if one in self._data_set}
        return self.problems

    @property
    def inherits_gaps(self) -> bool:
        """Whether it corrects an unfinished run, and leaves some of that run's problems as they were."""
        if self.reuse is None or self.reuse.continues or self.reuse.source.run.state == "finished":
            return False
        return len(self.problems_of_run()) > len(self.problems)

    def start_afresh(self, *stale: Run) -> None:
        """Keep no stored reply, and supersede the runs that hold them. Their scorer stays."""
        self.replaces = [*stale, *matching_runs(list_runs(self._ledger, origin="sweep"), self._asked)]
        grading = self.sweep.grading or self.run.grading
        self.run = self._asked.replace(grading=grading, scorer=self.run.scorer)
        self.reuse, self.borrowed, self._traced = None, Borrowed(), set()
        self._find_lacking()

    def use(self, engine: Engine[Any, Any]) -> None:
        """Build the method on this engine from the stored settings, so that a run keeps its first wording."""
        self.method = make_method(engine, self.run.settings, list(self.problems.values()), self.reward)

    def check_context(self, context_length: int | None) -> None:
        """Raise if the largest budget does not fit the context beside a prompt, which is never trimmed.

        A few prompts that leave no room for any budget are no error: they are refused, and the rest go on.
        """
        largest = self.budgets[-1]
        if context_length is None or not self.sweep.engine_kind.takes_tokens:
            return
        extra = self.method.extra_tokens()
        lacking = (problem for problem in self.problems.values() if self.lacks(problem, self.budgets))
        lengths = {problem.id: self.prompt_tokens(problem) for problem in lacking}
        too_long = [problem_id for problem_id, length in lengths.items() if length + extra >= context_length]
        if len(too_long) <= len(self.problems) / 2:
            self.too_long = {
                one: f"A prompt of {lengths.pop(one):,} tokens overfills a context of {context_length:,}"
                for one in too_long
            }
        problem_id, longest = max(lengths.items(), key=lambda item: item[1], default=("", 0))
        fits = context_length - longest - extra
        if lengths and isinstance(largest, str) and fits <= 0:
            raise ThinkledgerError(
                f"The context of {self.sweep.model} holds {context_length} tokens. The prompt of problem"
                f" {problem_id} takes {longest}, and {self.run.method} needs {extra} more for its replies."
                " Lower --output-cap, or use a longer context."
            )
        if lengths and isinstance(largest, int) and largest > fits:
            also = f", and {self.run.method} needs {extra} more besides the budget" if extra else ""
            remedy = f"A budget of at most {fits} fits: lower --budgets, or use" if fits > 0 else "Use"
            raise ThinkledgerError(
                f"--budgets: {largest} does not fit the context of {self.sweep.model}, which holds"
                f" {context_length} tokens. The prompt of problem {problem_id} takes {longest}{also}."
                f" {remedy} a longer context."
            )

    def check_can_be_scored(self, unscored_ids: Iterable[str]) -> None:
        """An app's problems may lack gold answers, but then the app must score itself."""
        if self.run.scorer or not self.sweep.may_score_itself:
            return
        for problem_id in unscored_ids:
            if problem_id in self.problems and self.problems[problem_id].gold is None:
                raise ThinkledgerError(
                    f"Problem {problem_id} has no gold answer, and the app gave no score. Return"
                    ' {"response": …, "score": …} from it, or name a --scorer that needs no gold.'
                )

    def note_stored(self, run: Run, traces: Iterable[Trace], attempts: Iterable[Attempt], n_new: int) -> None:
        self.run, self.is_begun = run, True
        self.n_added += n_new
        self._traced.update((trace.problem_id, trace.sample) for trace in traces)
        for attempt in attempts:
            self._lacking[attempt.problem_id, attempt.sample].discard(attempt.budget)

    def note_refused(self, problem_id: str) -> None:
        self._refused.add(problem_id)

    @property
    def is_mostly_refused(self) -> bool:
        return self._was_given_up or len(self._refused) > len(self.problems) / 2

    @property
    def source_id(self) -> int:
        """The id of the run that holds the replies so far; 0 if there are none."""
        return self.run.id or (self.reuse.source.run.id if self.reuse else 0)

    @property
    def n_wanted(self) -> int:
        return sum(map(len, self._wanted.values()))

    @property
    def n_lacking(self) -> int:
        return sum(map(len, self._lacking.values()))

    @property
    def longest_prompt_tokens(self) -> int:
        """The length of the longest prompt that has been measured so far."""
        return max(self._prompt_tokens.values(), default=0)

    def count_lacking(self, budget: Budget) -> int:
        return sum(budget in budgets for budgets in self._lacking.values())

    def lacks(self, problem: Problem, budgets: Collection[Budget]) -> bool:
        lacking = (self._lacking.get((problem.id, sample)) for sample in range(self.samples))
        return any(one and not one.isdisjoint(budgets) for one in lacking)

    def admits(self, problem: Problem) -> bool:
        """Whether to start on a problem. A run is given up once most of those begun were refused."""
        n_refused = len(self._refused)
        self._was_given_up |= n_refused >= _FEWEST_REFUSED and n_refused > len(self._begun) / 2
        self._begun.add(problem.id)
        return not self._was_given_up

    def lacking(self, problem: Problem, sample: int, budgets: Sequence[Budget]) -> tuple[Budget, ...]:
        """Those of `budgets` at which a sample has no attempt yet."""
        lacking = self._lacking.get((problem.id, sample), ())
        return tuple(budget for budget in budgets if budget in lacking)

    def ceiling(self, job: Job) -> Ceiling:
        ceiling = self.method.ceiling(job, self.prompt_tokens(job.problem))
        return ceiling._replace(decoded_tokens=None) if self.sweep.app.is_given else ceiling

    def prompt_tokens(self, problem: Problem) -> int:
        if problem.id not in self._prompt_tokens:
            self._prompt_tokens[problem.id] = self.method.prompt_tokens(problem)
        return self._prompt_tokens[problem.id]

    def notices(self) -> Iterator[Notice]:
        """Why this is a new run, where the user may have expected an old one to go on."""
        if self.reuse and not self.reuse.continues:
            yield self.reuse.notice()
        withdrawn = {} if self.run.id else withdrawals(self._ledger)
        for run in matching_runs(every_run(self._ledger, origin="sweep"), self._asked) if withdrawn else ():
            if run.id in withdrawn:
                message = f"This sweep starts afresh. {withdrawn_text(run, withdrawn[run.id])}"
                yield Notice("withdrawn-run", message)

    def earlier_attempt(self, problem_id: str, sample: int, budget: Budget) -> Attempt | None:
        """In a chain of revisions, the last stored attempt before `budget`."""
        if not (self.run.id and METHODS[self.run.settings["method"]].is_chain):
            return None
        stored = read_attempts(self._ledger, self.run.id, problem_id, sample)
        before = (one for one in stored if budget_order(one.budget) < budget_order(budget))
        return max(before, key=lambda one: budget_order(one.budget), default=None)

    def stored_trace(self, problem_id: str, sample: int) -> Trace | None:
        if (problem_id, sample) not in self._traced:
            return None
        return load_trace(self._ledger, self.source_id, problem_id, sample)
