"""Small ledgers for tests, made through the ledger's own functions."""

from thinkledger.ledger.attempt_store import BUDGET
from thinkledger.ledger.problem_store import problem_key
from thinkledger.ledger.run_store import every_run
from thinkledger.ledger.run_writer import write_run
from thinkledger.schema.catalog_records import LatencyProfile
from thinkledger.schema.point_records import Point
from thinkledger.schema.run_records import Attempt, Problem, Run, Verdict


def point(**fields):
    return Point(**{"model": "m", "benchmark": "b", "score": 50, "grade": "A1", "source_id": "s"} | fields)


def verdict(answer, gold):
    status = "no-answer" if answer is None else "correct" if answer == gold else "wrong"
    return Verdict(status, answer, answer, "given" if answer else None, "test")


def store_run(ledger, rows, *, name="run", gold="1", levels=None, **fields):
    """Store rows of (problem, sample, budget, answer, tokens), each with an optional dict of more fields."""
    rows = list(rows)
    defaults = {
        "identity": name,
        "origin": "import",
        "model": "m",
        "benchmark": "b",
        "created_at": "2026-01-01",
    }
    ids = dict.fromkeys(row[0] for row in rows)
    problems = [Problem(str(one), gold, level=(levels or {}).get(one)) for one in ids]
    attempts = [
        Attempt(0, str(problem), sample, budget, verdict(answer, gold), tokens, **dict(*more))
        for problem, sample, budget, answer, tokens, *more in rows
    ]
    return write_run(ledger, Run(name=name, **defaults | fields), problems, attempts=attempts).run


def add_attempts(ledger, attempts):
    """Add attempts to the stored run that they name, and return how many were new."""
    attempts = list(attempts)
    (run,) = every_run(ledger, id=attempts[0].run_id)
    return write_run(ledger, run, attempts=attempts).n_attempts


def replace_attempts(ledger, attempts):
    """Store attempts in place of any with the same problem, sample and budget."""
    ledger.raw.executemany(
        f"DELETE FROM attempts WHERE problem_key = ? AND sample = ? AND {BUDGET} = ?",
        [(problem_key(ledger, one.run_id, one.problem_id), one.sample, one.budget) for one in attempts],
    )
    add_attempts(ledger, attempts)


def token_profile(model, seconds_per_token, concurrency=1):
    """A device on which only output tokens take time, measured up to 2,000 of them."""
    return LatencyProfile(
        model=model,
        engine="vllm",
        hardware="one GPU",
        concurrency=concurrency,
        base_seconds=0,
        seconds_per_prompt_token=0,
        seconds_per_output_token=seconds_per_token,
        residual_seconds=0,
        n_measurements=9,
        max_prompt_tokens=500,
        max_output_tokens=2000,
        measured_at="2026-01-01",
    )
