import pytest

from thinkledger.runs.grading import Grader
from thinkledger.schema.attempts import Problem, Submission


@pytest.fixture(scope="package")
def grader():
    with Grader(deadline_seconds=60) as opened:
        yield opened


@pytest.fixture
def grade(grader):
    def one(text, gold, choices=(), **flags):
        return grader.grade(Submission(text, Problem("0", gold, choices=choices), **flags))

    return one
