"""Attempts a second through everything but the engine: cutting, grading, SQLite and the measured points.

The engine answers at once, with GSM8K-like text and no log-probabilities. With `--beside DIR`, this benchmark
and the copy in that checkout take turns, and their medians are compared.
"""

import argparse
import logging
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.runs.scripted import ScriptedEngine
from thinkledger.ledger.connection import open_ledger
from thinkledger.runs.sweep.loop import run_sweeps
from thinkledger.runs.sweep.settings import Sweep

METHODS = ("direct", "early-stop", "force")
BUDGETS = range(50, 426, 25)


def arithmetic_prose(question: str, said: str, seed: int | None) -> str:
    """Lines of sums, so that every cut leaves the grader another number to find."""
    if said.endswith("is:"):
        return f" \\boxed{{{(len(question) * len(said)) % 500}}}.</s>"
    draws = random.Random(question)
    terms = [(draws.randrange(200), draws.randrange(200)) for _ in range(draws.randrange(6, 16))]
    lines = "".join(f"Next, we add them: {a} + {b} = {a + b}.\n" for a, b in terms)
    return f"{lines}Therefore, the final answer is: \\boxed{{{sum(terms[-1])}}}</s>"[len(said) :]


def measure(method: str, problems: int) -> tuple[int, float, float]:
    engine = ScriptedEngine(arithmetic_prose, capacity=256)
    sweep = Sweep.of(
        {"model": "instant", "dataset": "arithmetic", "limit": problems, "budgets": BUDGETS, "method": method}
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        open_ledger(Path(folder) / "ledger.db", create=True) as ledger,
        patch("thinkledger.runs.sweep.study.open_engine", return_value=engine),
    ):
        started, cpu_started = time.perf_counter(), time.process_time()
        result = run_sweeps(ledger, [sweep])
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return sum(run.new_attempts for run in result.runs), seconds, cpu_seconds


def rates_in(checkout: Path, problems: int) -> dict[str, int]:
    """Attempts a second by method, from the table that the checkout's own copy of this script prints."""
    command = [sys.executable, checkout / "benchmarks" / Path(__file__).name, "--problems", str(problems)]
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return {row[0]: int(row[3].replace(",", "")) for row in rows if row[0] in METHODS}


def compare(other: Path, problems: int, rounds: int) -> None:
    here = Path(__file__).resolve().parents[1]
    pairs = [(rates_in(here, problems), rates_in(other, problems)) for _ in range(rounds)]
    print(
        "| Method | Attempts a second | Beside it | Ratio | Ratios of single rounds |\n|---|--:|--:|--:|--:|"
    )
    for method in METHODS:
        ours, theirs = (median(pair[side][method] for pair in pairs) for side in (0, 1))
        ratios = [one[method] / two[method] for one, two in pairs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| `{method}` | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f}× | {spread} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--beside", type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    problems = arguments.problems
    if arguments.beside:
        compare(arguments.beside, problems, arguments.rounds)
        return
    logging.disable(logging.WARNING)  # The engine's answers are wrong, and a sweep says so.
    measure("direct", 10)  # Imports are paid for once, whatever the size of a sweep.
    print(
        "| Method | Attempts | Seconds | Attempts a second | Attempts a CPU second |\n|---|---|---|---|---|"
    )
    for method in METHODS:
        attempts, seconds, cpu_seconds = measure(method, problems)
        rates = f"{attempts / seconds:,.0f} | {attempts / cpu_seconds:,.0f}"
        print(f"| {method} | {attempts:,} | {seconds:.1f} | {rates} |")


if __name__ == "__main__":
    main()
