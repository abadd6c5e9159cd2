"""Which replies are kept, and which run stands, after problems are edited or the output cap changes."""

import json
import random

import pytest

from tests.runs.scripted import write_problems
from tests.runs.sweep.test_chat import codes, reply, service  # noqa: F401


@pytest.fixture
def hosted(service):  # noqa: F811
    """A service that is right on all 12 problems."""
    edit(service, range(12), answer="11")
    return service


def edit(sweeper, places, **changes):
    rows = [json.loads(line) for line in sweeper.dataset.read_text().splitlines()]
    edited = [row | changes if index in places else row for index, row in enumerate(rows)]
    sweeper.dataset.write_text("\n".join(map(json.dumps, edited)))


def keep_rows(sweeper, count):
    sweeper.dataset.write_text("\n".join(sweeper.dataset.read_text().splitlines()[:count]))


def id_and_new(sweeper, flags):
    (run,) = sweeper.sweep(flags)["runs"]
    return run["id"], run["new_attempts"]


def successors(sweeper):
    return [run["superseded_by"] for run in sweeper.cli.json("runs")["rows"]]


def chosen(sweeper):
    choice = sweeper.cli.json("recommend")["choice"]
    return choice["score"], choice["n_problems"]


def first_three_take_500_tokens(body):
    if not any(f"say {number}." in body["messages"][-1]["content"] for number in (11, 12, 13)):
        return reply()
    cap = body["max_tokens"]
    return reply(output=500) if cap > 500 else reply("So", output=cap, finish="length")


def test_a_pilot_after_a_correction_supersedes_the_run_and_keeps_its_other_problems(hosted):
    hosted.sweep("--budgets low,high")
    edit(hosted, range(3), answer="12")
    assert id_and_new(hosted, "--budgets low --limit 4") == (2, 0)
    assert (successors(hosted), chosen(hosted)) == ([2, None], (75, 12))
    assert id_and_new(hosted, "--budgets low,high") == (2, 0)


def test_a_pilot_corrects_the_golds_past_its_limit_too(hosted):
    hosted.sweep("--budgets low")
    edit(hosted, range(6, 12), answer="12")
    assert (id_and_new(hosted, "--budgets low --limit 4"), chosen(hosted)) == ((2, 0), (50, 12))


def test_a_pilot_after_a_correction_does_not_finish_an_interrupted_run(hosted):
    hosted.price()
    hosted.sweep("--budgets low --output-cap 60 --max-usd 0.003")
    edit(hosted, [0], answer="12")
    hosted.sweep("--budgets low --output-cap 60 --limit 2")
    assert "unfinished-run" in codes(hosted.cli.json("recommend"))
    hosted.sweep("--budgets low --output-cap 60")
    assert "unfinished-run" not in codes(hosted.cli.json("recommend"))


@pytest.mark.parametrize(("n_kept", "expected"), [(10, [2, None]), (4, [None, None])])
def test_a_corrected_file_supersedes_the_run_unless_it_is_a_small_part(hosted, n_kept, expected):
    hosted.sweep("--budgets low")
    edit(hosted, [0], answer="12")
    keep_rows(hosted, n_kept)
    (run,) = hosted.sweep("--budgets low")["runs"]
    assert (run["attempts"], run["new_attempts"], successors(hosted)) == (n_kept, 0, expected)


def test_a_problem_that_moved_to_another_id_is_not_kept_twice(hosted):
    rows = [{"question": f"Say {number}.", "answer": "11"} for number in range(12)]
    hosted.dataset.write_text("\n".join(map(json.dumps, rows)))
    hosted.sweep("--budgets low")
    hosted.dataset.write_text("\n".join(map(json.dumps, rows[:7] + rows[8:])))
    hosted.sweep("--budgets low --limit 8")
    assert id_and_new(hosted, "--budgets low") == (2, 3)
    assert chosen(hosted) == (100, 11)


def test_golds_that_were_taken_back_never_return(hosted):
    hosted.sweep("--budgets low")
    edit(hosted, range(9, 12), answer="12")
    hosted.sweep("--budgets low,high")
    edit(hosted, range(9, 12), answer="11")
    assert id_and_new(hosted, "--budgets low") == (3, 0)
    assert id_and_new(hosted, "--budgets high --limit 4") == (3, 0)
    assert (successors(hosted), chosen(hosted)) == ([2, 3, None], (100, 12))


def test_other_problems_under_the_same_ids_leave_the_stored_run_standing(hosted):
    first = hosted.dataset.read_text()
    hosted.sweep("--budgets low")
    hosted.dataset.write_text(first.replace('"question": "', '"question": "Now: '))
    assert id_and_new(hosted, "--budgets low") == (2, 12)
    hosted.dataset.write_text(first)
    assert id_and_new(hosted, "--budgets high") == (1, 12)
    assert successors(hosted) == [None, None]


@pytest.mark.parametrize(("flag", "n_new"), [("", 0), ("--fresh", 1)])
def test_undoing_an_edit_is_free_unless_the_run_was_measured_afresh(hosted, flag, n_new):
    first = hosted.dataset.read_text()
    hosted.sweep("--budgets low")
    edit(hosted, [0], question="Another?")
    hosted.sweep("--budgets low")
    hosted.sweep(f"--budgets low {flag}")
    hosted.dataset.write_text(first)
    assert id_and_new(hosted, "--budgets low")[1] == n_new
    assert (successors(hosted).count(None), chosen(hosted)) == (1, (100, 12))


def test_undoing_an_edit_brings_back_the_trace_too(bench):
    bench.sweep("--budgets 50,300")
    before = bench.attempts(1)
    write_problems(bench.dataset, [10, 60, 100])
    bench.sweep("--budgets 50,300")
    write_problems(bench.dataset, [10, 60, 200])
    assert id_and_new(bench, "--budgets 50,300") == (3, 0)
    assert bench.attempts(3) == before
    assert (id_and_new(bench, "--budgets 150"), bench.engine.requests) == ((3, 3), [])


def test_a_withdrawn_run_lends_nothing(hosted):
    hosted.sweep("--budgets low --output-cap 2000 --limit 4")
    hosted.sweep("--budgets low --output-cap 4000")
    hosted.cli("retract", "--run", 2, "--reason", "The server was faulty")
    assert id_and_new(hosted, "--budgets low --output-cap 2000") == (1, 8)


def test_a_run_takes_what_it_lacks_from_another_cap_and_keeps_its_own(hosted):
    hosted.sweep("--budgets low --output-cap 2000 --limit 4")
    hosted.sweep("--budgets low --output-cap 4000")
    hosted.sweep("--budgets high --output-cap 2000")
    for budgets in ("low", "high", "low,high"):
        assert id_and_new(hosted, f"--budgets {budgets} --output-cap 2000") == (1, 0)
    assert successors(hosted) == [None, None]


def test_the_replies_of_any_cap_are_reused(hosted):
    hosted.price()
    hosted.answer = first_three_take_500_tokens
    hosted.sweep("--budgets low --output-cap 4000")
    assert id_and_new(hosted, "--budgets low --output-cap 100") == (2, 3)
    assert id_and_new(hosted, "--budgets low --output-cap 8000") == (3, 0)
    assert id_and_new(hosted, "--budgets low --output-cap 2000 --limit 2") == (4, 0)
    assert id_and_new(hosted, "--budgets low --output-cap 2000") == (4, 0)
    assert "At most $" in hosted.cli("cost", "--measured").stdout


def test_a_lower_cap_gets_no_score_from_the_short_replies_alone(hosted):
    hosted.answer = first_three_take_500_tokens
    hosted.sweep("--budgets low,high --output-cap 4000")
    (run,) = hosted.sweep("--budgets low --output-cap 100")["runs"]
    assert [(point["budget"], point["score"]) for point in run["curve"]] == [("low", 75)]
    assert id_and_new(hosted, "--budgets high --output-cap 100") == (2, 3)


def test_a_new_cap_passes_over_a_run_whose_server_has_changed(hosted):
    def answer_as(version):
        hosted.answer = lambda body: (200, first_three_take_500_tokens(body)[1] | {"model": version})

    answer_as("v1")
    hosted.sweep("--budgets low --output-cap 4000")
    hosted.sweep("--budgets low --output-cap 100")
    answer_as("v2")
    assert id_and_new(hosted, "--budgets low --output-cap 100") == (3, 12)
    assert id_and_new(hosted, "--budgets low --output-cap 8000") == (4, 3)


@pytest.mark.parametrize(
    ("earlier", "cap"), [(["4000"], 100), (["100"], 4000), (["100 --limit 10", "4000"], 100)]
)
def test_a_service_that_samples_is_not_asked_again_for_its_long_replies_alone(hosted, earlier, cap):
    """Half of all replies are long and wrong. Asking twice for those would give 75%."""
    write_problems(hosted.dataset, [1] * 300, gold=lambda _: 11)
    draws = random.Random(0)

    def answer(body):
        if draws.random() < 0.5:
            return reply()
        is_cut = body["max_tokens"] < 500
        return reply("So", output=min(500, body["max_tokens"]), finish="length" if is_cut else "stop")

    hosted.answer = answer
    for flags in earlier:
        hosted.sweep(f"--budgets low --output-cap {flags} --batch-size 1")
    (run,) = hosted.sweep(f"--budgets low --output-cap {cap} --batch-size 1")["runs"]
    assert run["curve"][0]["score"] == pytest.approx(50, abs=9)


def test_a_service_that_samples_keeps_its_replies_if_no_cap_touched_them(hosted):
    draws = random.Random(0)
    hosted.answer = lambda body: reply(output=draws.randrange(50, 53))
    hosted.sweep("--budgets low --output-cap 1000")
    assert id_and_new(hosted, "--budgets low --output-cap 2000") == (2, 0)


def test_replies_that_were_measured_afresh_are_not_lent_to_another_cap(hosted):
    hosted.sweep("--budgets low --output-cap 2000 --limit 2")
    hosted.sweep("--budgets low --output-cap 4000")
    hosted.sweep("--budgets low --output-cap 4000 --fresh")
    assert id_and_new(hosted, "--budgets low --output-cap 2000") == (1, 10)


def test_a_borrowed_reply_is_scored_by_the_run_that_takes_it(hosted):
    hosted.sweep("--budgets low,high --output-cap 4000")
    edit(hosted, range(12), language="en")
    hosted.sweep("--budgets low --output-cap 8000 --limit 4")
    hosted.cli("regrade", "--run", 2, "--scorer", "exact")
    (run,) = hosted.sweep("--budgets low,high --output-cap 8000")["runs"]
    assert (run["new_attempts"], [point["score"] for point in run["curve"]]) == (0, [0, 0])


def test_a_fresh_run_goes_on_without_the_replies_of_an_older_cap(hosted):
    hosted.sweep("--budgets low --output-cap 4000")
    hosted.sweep("--budgets low --output-cap 2000 --limit 2 --fresh")
    assert id_and_new(hosted, "--budgets low --output-cap 2000") == (2, 10)


def test_recommend_names_a_run_that_a_correction_has_not_reached(hosted):
    def disputes():
        warnings = hosted.cli.json("recommend")["warnings"]
        return [one["message"] for one in warnings if "disagree on the golds" in one["message"]]

    hosted.sweep("--budgets low --model other")
    edit(hosted, range(3), answer="12")
    hosted.sweep("--budgets low")
    (message,) = disputes()
    assert all(words in message for words in ("3 problems", "other/", "hosted/"))
    assert id_and_new(hosted, "--budgets low --model other") == (3, 0)
    assert (disputes(), chosen(hosted)) == ([], (75, 12))
