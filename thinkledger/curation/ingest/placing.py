"""Deciding which run a file's attempts belong to, and handing them to the writer.

Rows that a run holds already are not added again, whatever the file is called. A file that has grown
extends its run. Anything else becomes a run of its own, unless `--set run=NAME` joins it to one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from thinkledger.curation.ingest.staged_run import NUMBER_THE_SAMPLES, Conditions, StagedRun, attempt_text
from thinkledger.ledger.attempt_counts import last_sample
from thinkledger.ledger.connection import Ledger
from thinkledger.ledger.names import Names
from thinkledger.ledger.run_matching import Difference, compare_runs, graded_alike, same_conditions
from thinkledger.ledger.run_store import (
    list_runs,
    renamed_run,
    runs_of_models,
    update_run,
    withdrawals,
    withdrawn_text,
)
from thinkledger.ledger.run_writer import write_run
from thinkledger.ledger.stored_run import StoredRun
from thinkledger.readers.input_files import file_stem
from thinkledger.readers.notes import note
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.grouping import grouped
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Run
from thinkledger.schema.spellings import content_hash, slug


@dataclass(frozen=True)
class Placed:
    run: Run
    added: int
    notices: Sequence[Notice] = ()


def place_runs(ledger: Ledger, table: Sequence[StagedRun]) -> Iterator[Placed]:
    """Store the runs of one table, in their order. Call it inside a transaction."""
    if not table:
        return
    placer = _Placer(ledger, table)
    for staged in table:
        yield placer.place(staged)


class _Placer:
    """Finds or starts a run for each staged run of a table.

    It compares them with the runs that were stored before the table, and never with each other.
    """

    def __init__(self, ledger: Ledger, table: Sequence[StagedRun]) -> None:
        self._ledger = ledger
        self._names = Names(ledger)
        self._withdrawn = withdrawals(ledger)
        self._joins = "run" in table[0].layout.values
        peers = grouped((one.conditions for one in table), lambda conditions: conditions.run)
        self._family = _family(ledger, table[0].conditions.run or "") if self._joins else []
        joined = [_conditions(run) for run in self._family]
        self._differing = {name: _differing([*conditions, *joined]) for name, conditions in peers.items()}
        models = {self._names.resolve("model", one.run.model) for one in table}
        self._earlier = grouped(runs_of_models(ledger, models), lambda run: (run.model, run.benchmark))

    def place(self, staged: StagedRun) -> Placed:
        # Another file of this call may have brought the name since the table was read.
        staged.run = new = renamed_run(staged.run, self._names)
        alike = [
            run for run in self._earlier.get((new.model, new.benchmark), ()) if same_conditions(run, new)
        ]
        imports = [run for run in alike if run.origin == "import" and run.id not in self._withdrawn]
        notices: list[Notice] = []
        if self._joins:
            placed = self._join(staged, imports)
        else:
            placed, notices = self._find_earlier_file(staged, imports)
        if placed:
            return placed
        holder, history = self._find_holder(staged, alike)
        if holder:
            return Placed(holder, 0, history)
        placed = self._start_run(staged)
        return replace(placed, notices=[*notices, *placed.notices, *history])

    def _find_earlier_file(
        self, staged: StagedRun, imports: Sequence[Run]
    ) -> tuple[Placed | None, list[Notice]]:
        """The run that holds all of these rows, or that came from a shorter version of this file."""
        own_name, notices = staged.conditions.run, []
        named_alike = re.compile(rf"{re.escape(own_name)}(-\d+)?(/.*)?" if own_name else ".*", re.S)
        for run in imports:
            # Runs that the file itself tells apart stay apart, even if their rows happen to agree.
            if not named_alike.fullmatch(run.name) or (run.name != own_name and run.name in self._differing):
                continue
            same_file = file_stem(staged.file_name) in map(file_stem, run.environment.get("files", ()))
            overlap = compare_runs(StoredRun(self._ledger, run), staged)
            if not overlap.conflict and not overlap.other_reading:
                if not overlap.only_theirs:
                    # They may still bring values that the run lacks, which our own export cannot.
                    is_export = overlap.is_exact and "extraction" in staged.layout
                    placed = (
                        Placed(run, 0)
                        if is_export
                        else self._write(staged, run, with_attempts=not overlap.is_exact)
                    )
                    return replace(
                        placed, notices=placed.notices or _held_notices(staged, run, same_file)
                    ), []
                if same_file and not overlap.only_ours and run.grading == staged.run.grading:
                    return self._write(staged, run), []
            if same_file:
                message = f"Its rows differ from those of run {run.name!r}, from a file of the same name."
                notices = [Notice("new-run", f"{message} They were stored as a run of their own.")]
        return None, notices

    def _join(self, staged: StagedRun, imports: Sequence[Run]) -> Placed | None:
        """Add the rows to the run that `--set run` names. None if it has no run with these conditions."""
        # Where a withdrawn run has the name, its successor got a number, and is known by its identity.
        identity = content_hash([staged.conditions.run, staged.conditions])
        run = next((run for run in imports if run in self._family or run.identity == identity), None)
        if run is None:
            return None
        if run.grading != staged.run.grading:
            raise ThinkledgerError(
                f"Run {run.name!r} is graded another way. Pass --grading {run.grading} to join it."
            )
        stored = StoredRun(self._ledger, run)
        if difference := _fit_as_sample(stored, staged):
            raise ThinkledgerError(
                f"{_difference_text(difference, stored, staged)}. Correct it, number its samples with --set"
                " sample=N, or leave out --set run to keep the file as a run of its own. Nothing was added."
            )
        placed = self._write(staged, run)
        if placed.added:
            files = list(dict.fromkeys([*run.environment.get("files", []), staged.file_name]))
            common = {
                name: value for name, value in run.settings.items() if staged.run.settings.get(name) == value
            }
            update_run(self._ledger, run.id, environment=run.environment | {"files": files}, settings=common)
        if not staged.sample:
            return placed
        message = f"It numbers no samples, and holds other attempts than sample 0 of run {run.name!r}."
        return replace(
            placed, notices=[note(f"{message} They are its sample {staged.sample}."), *placed.notices]
        )

    def _find_holder(self, staged: StagedRun, alike: Sequence[Run]) -> tuple[Run | None, list[Notice]]:
        """The stored run that this file is an export of, or a withdrawn run with the same rows, if any."""
        own_name, notices = None if self._joins else staged.conditions.run, []
        for run in alike:
            if run.id not in self._withdrawn and run.name != own_name:
                continue
            overlap = compare_runs(StoredRun(self._ledger, run), staged)
            if overlap.conflict or not overlap.shared:
                continue
            is_export = run.name == own_name and not overlap.only_theirs
            if run.id not in self._withdrawn:
                if is_export:
                    return run, []
                continue
            is_whole = not overlap.only_ours and not overlap.only_theirs
            is_alike = overlap.is_exact and graded_alike(run, staged.run)
            history = withdrawn_text(run, self._withdrawn[run.id])
            if is_whole and (is_alike or (is_export and run.origin == "sweep")):
                return run, [Notice("withdrawn-run", f"These rows stay out of every result. {history}")]
            message = f"{overlap.shared:,} rows of the new run were in a withdrawn one. {history}"
            notices.append(Notice("withdrawn-run", message))
        return None, notices

    def _start_run(self, staged: StagedRun) -> Placed:
        """Store the rows as a new run, named after their `run` column or else the file.

        Conditions in which the table's runs differ, such as the model, are added to the name.
        """
        conditions = staged.conditions
        parts = (slug(str(getattr(conditions, name) or "none")) for name in self._differing[conditions.run])
        name = "/".join([conditions.run or file_stem(staged.file_name), *parts])
        run = staged.run.replace(
            name=name,
            identity=content_hash([name, conditions]),
            environment={"files": [staged.file_name]} | staged.run.environment,
        )
        placed = self._write(staged, run)
        if placed.added == staged.n_rows:
            return placed
        repeats = f"{staged.n_rows - placed.added:,} row(s) of {conditions.model} repeat another exactly"
        if staged.layout.content == "attempts" and "sample" not in staged.layout:
            raise ThinkledgerError(
                f"{staged.layout.table.name}: {repeats}. {NUMBER_THE_SAMPLES}. Nothing was added."
            )
        return replace(placed, notices=[note(f"{repeats}, and count once.")])

    def _write(self, staged: StagedRun, run: Run, with_attempts: bool = True) -> Placed:
        attempts = staged.attempts_of(staged.problems) if with_attempts else ()
        written = write_run(self._ledger, run, staged.problems.values(), attempts=attempts)
        added = written.n_problems if staged.layout.content == "counts" else written.n_attempts
        if not written.n_completed:
            return Placed(written.run, added)
        message = (
            f"In run {run.name!r}, {written.n_completed:,} stored attempts gained values that they lacked."
        )
        return Placed(written.run, added, [note(message)])


def _family(ledger: Ledger, name: str) -> list[Run]:
    """The runs that files have joined under this name."""
    family = [run for run in list_runs(ledger) if run.name == name or run.name.startswith(f"{name}/")]
    if any(run.origin != "import" for run in family):
        raise ThinkledgerError(
            f"Run {name!r} is a sweep, which a file cannot join. Give --set run another name."
        )
    return family


def _fit_as_sample(stored: StoredRun, staged: StagedRun) -> Difference | None:
    """Give the rows a sample number that does not contradict the run, or return the contradiction.

    Tools write a file for each seed, so a file without sample numbers takes the first number that fits.
    """
    n_choices = 1
    if "sample" not in staged.layout and staged.layout.content == "attempts":
        # A file that comes again under its name may have been corrected, and must not count twice.
        files = stored.run.environment.get("files", [])
        n_samples = last_sample(stored.ledger, stored.run.id) + 1
        n_choices = min(n_samples, len(files)) + (staged.file_name not in files)
    differences = []
    for sample in range(n_choices):
        staged.sample = sample
        overlap = compare_runs(stored, staged)
        differences.append(overlap.conflict or overlap.other_reading)
        if differences[-1] is None:
            return None
    staged.sample = 0
    return differences[0]


def _difference_text(difference: Difference, stored: StoredRun, staged: StagedRun) -> str:
    column, problem_id, sample, budget = difference
    layout, name = staged.layout, stored.run.name
    if column == "content":
        return f"{layout.table.name}: run {name!r} cannot hold both attempts and counts"
    if sample is None:
        here, there = (getattr(one.problems[problem_id], column) for one in (staged, stored))
        place = layout.place(staged.first_lines[problem_id], column)
        return f"{place}: problem {problem_id!r} has {here!r} here and {there!r} in run {name!r}"
    place = layout.place(staged.line_of(problem_id, sample, budget), column)
    return f"{place}: {attempt_text(problem_id, sample, budget)} is also in run {name!r}, with another value"


def _conditions(run: Run) -> Conditions:
    return Conditions(None, run.model, run.benchmark, run.method, run.style, run.settings.get("budget"))


def _differing(peers: Iterable[Conditions]) -> list[str]:
    """The names of the conditions in which these runs differ, not counting `run`."""
    columns = dict(zip(Conditions._fields, zip(*peers, strict=True), strict=True))
    return [name for name in Conditions._fields[1:] if len(set(columns[name])) > 1]


def _held_notices(staged: StagedRun, run: Run, same_file: bool) -> list[Notice]:
    notices = []
    if not same_file:
        notices.append(
            note(f"Run {run.name!r} holds these rows already. To store them again, pass --set run=NAME.")
        )
    if run.grading != staged.run.grading and staged.n_responses:
        message = (
            f"Run {run.name!r} keeps its verdicts. `regrade --grading {staged.run.grading}` changes them."
        )
        notices.append(Notice("unused-setting", message))
    return notices
