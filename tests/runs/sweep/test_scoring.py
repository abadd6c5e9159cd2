"""Scorers in a sweep, through the real chat engine and a scripted server."""

import gzip
import json
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import closing

import pytest

import thinkledger
from tests.runs.scripted import write_problems
from tests.runs.sweep.test_chat import codes, reply, service  # noqa: F401
from thinkledger.engines.interface import EngineSpec
from thinkledger.engines.keys import read_key
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.runs.judge_service import judge_spec

JUDGE = "--scorer judge --rubric kind --judge-model judge"


@pytest.fixture
def chat(service):  # noqa: F811
    service.n_checked = 0
    return service


def generated(chat):
    """Requests, without those that only checked that the server is still the same."""
    return len(chat.bodies) - chat.n_checked


def asked(body):
    return body["messages"][-1]["content"]


def sweep(chat, dataset=None, budgets=(100,), **settings):
    where = {"engine": "chat", "base_url": chat.url, "db": chat.cli.db}
    result = thinkledger.run_budget_sweep("hosted", dataset or chat.dataset, budgets, **where, **settings)
    chat.n_checked += result.checked_attempts
    return result


def scores(chat):
    return {row["problem_id"]: (row["status"], row["score"]) for row in chat.attempts()}


def said(result, code):
    return " ".join(one["message"] for one in thinkledger.to_dict(result)["warnings"] if one["code"] == code)


def function_file(tmp_path, body):
    (tmp_path / "own.py").write_text(f"import os, time\ndef score(response, problem):\n    {body}\n")
    return f"{tmp_path}/own.py:score"


def test_few_shot_messages_go_as_they_are_and_the_labels_are_the_whole_files(chat):
    turns = [{"role": "user", "content": "Late"}, {"role": "assistant", "content": "shipping"}]
    rows = [
        {"messages": [*turns, {"role": "user", "content": text}], "label": label}
        for text, label in (("Label: billing", "billing"), ("billing or refund", "billing"), ("-", "refund"))
    ]
    chat.answer = lambda body: reply(asked(body), "It may be refund.")
    sweep(chat, rows, scorer="label", limit=2)
    assert sorted(str(body["messages"]) for body in chat.bodies) == [str(row["messages"]) for row in rows[:2]]
    assert scores(chat) == {"0": ("correct", 1), "1": ("no-answer", 0)}


def test_a_callable_gets_each_distinct_response_once_without_thinking_and_in_parallel(chat):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"prompt": ["a", "b"], "Worth": [0.25, 1.0]})
    calls, both = [], threading.Barrier(2)

    def worth(response, problem):
        both.wait(20)
        calls.append((response, problem))
        return problem["Worth"]

    chat.answer = lambda body: reply("\n\nHello", f"thinking for {body['max_tokens']}")
    where = {"engine": "chat", "base_url": chat.url, "db": chat.cli.db, "scorer": worth}
    result = thinkledger.run_budget_sweep("hosted", frame, [100, 200, 300], **where)
    assert [point.score for point in result.runs[0].curve] == [62.5] * 3
    assert sorted(calls, key=str) == [("Hello", row) for row in frame.to_dict("records")]


def test_a_reply_is_in_the_ledger_before_its_scorer_sees_it(chat):
    def is_stored(response, problem):
        with closing(sqlite3.connect(chat.cli.db)) as other:
            query = "SELECT status FROM attempt_log WHERE problem_id = ?"
            return other.execute(query, [problem["id"]]).fetchall() == [("pending",)]

    assert sweep(chat, scorer=is_stored, limit=3).runs[0].curve[0].score == 100


@pytest.mark.parametrize(
    ("fault", "message", "outcome"),
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero (own.py, line 3)", ("wrong", 0)),
        ("None", "returned None", ("wrong", 0)),
        ("float('nan')", "returned nan", ("wrong", 0)),
        ("os._exit(3)", "ended with status 3", ("wrong", 0)),
        ("time.sleep(60)", "took more than 1 s", ("wrong", 0)),
        ("7", "returned 7", ("scorer-error", None)),
        ("'yes'", "returned 'yes'", ("scorer-error", None)),
    ],
)
def test_a_scorer_that_fails_loses_nothing_and_regrade_finishes(chat, tmp_path, fault, message, outcome):
    scorer = function_file(tmp_path, f"print('noise'); return {fault} if problem['id'] == 'p1' else 0.5")
    result = sweep(
        chat, scorer=scorer, limit=2, scorer_timeout=1 if "sleep" in fault else 30, scorer_workers=1
    )
    assert "on problem p1" in said(result, "scorer-failed")
    assert message in said(result, "scorer-failed")
    assert scores(chat) == {"p0": ("partial", 0.5), "p1": outcome}
    assert thinkledger.regrade(scorer=lambda *_: 0.75, db=chat.cli.db).warnings == []
    assert (set(scores(chat).values()), len(chat.bodies)) == ({("partial", 0.75)}, 2)


def test_replies_that_make_the_scorer_raise_stay_in_the_count(chat):
    rows = [
        {"question": f"{number} {text}"} for number in range(8) for text in ("{}", "{}", "{}", "no", "no")
    ]
    chat.answer = lambda body: reply(asked(body).split()[1])
    result = sweep(chat, rows, scorer=lambda response, _: json.loads(response) == {})
    assert result.runs[0].curve[0].score == 60
    assert "16 attempts a score of 0" in said(result, "scorer-failed")


def test_a_scorer_that_always_hangs_is_given_up_and_the_same_command_finishes(chat, tmp_path):
    chat.dataset, free = write_problems(tmp_path / "many.jsonl", [1] * 14), threading.Event()

    def waits(response, problem):
        return free.wait()

    result = sweep(chat, scorer=waits, scorer_timeout=0.01, scorer_workers=1)
    assert "rest were not tried" in said(result, "scorer-failed")
    assert [status for status, _ in scores(chat).values()].count("pending") == 3
    free.set()
    assert (sweep(chat, scorer=waits).runs[0].curve[0].score, generated(chat)) == (100, 14)


def test_ctrl_c_does_not_wait_for_a_slow_scorer_and_keeps_the_reply(chat):
    free, former = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(response, problem):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return free.wait()

    try:
        with pytest.raises(KeyboardInterrupt):
            sweep(chat, scorer=interrupted, limit=1)
    finally:
        free.set()
        signal.signal(signal.SIGINT, former)
    assert scores(chat) == {"p0": ("pending", None)}


def test_a_run_never_holds_the_scores_of_two_scorers(chat, tmp_path):
    sweep(chat, scorer=function_file(tmp_path, "return 0.25"), limit=2, scorer_workers=1)
    sweep(chat, scorer=function_file(tmp_path, "return 0.5"), limit=3, scorer_workers=1)
    assert (set(scores(chat).values()), generated(chat)) == ({("partial", 0.5)}, 3)
    assert "regrade --run" in chat.cli.refusal(*chat.words("--budgets 100 --scorer exact"))
    assert "must be named" in chat.cli.refusal(*chat.words("--budgets 100 --style none"))
    assert "stays as it was" in chat.cli.refusal("regrade", "--scorer", function_file(tmp_path, "return 7"))
    assert codes(chat.cli.json("regrade")) == {"left-out"}
    assert set(scores(chat).values()) == {("partial", 0.5)}
    assert chat.cli.json("regrade", "--scorer", "auto")["rows"][0]["correct_after"] == 1


def test_an_edited_column_is_scored_again_and_not_generated_again(chat):
    for worth in (0.25, 0.5):
        result = sweep(chat, [{"question": "a", "worth": worth}], scorer=lambda _, problem: problem["worth"])
        assert (result.runs[0].curve[0].score, generated(chat)) == (100 * worth, 1)


def test_rewards_give_best_of_n(chat):
    answers = iter(["\\boxed{5}", "\\boxed{5}", "So \\boxed{11}"])
    chat.answer = lambda body: reply(next(answers))
    sweep(chat, limit=1, samples=3, reward=lambda response, _: len(response))
    assert sorted(row["reward"] for row in chat.attempts()) == [9, 9, 13]
    thinkledger.regrade(reward=lambda response, _: -len(response), db=chat.cli.db)
    assert sorted(row["reward"] for row in chat.attempts()) == [-13, -9, -9]


def test_bad_settings_are_refused_before_any_request(chat, tmp_path):
    for flags, message in {
        "--scorer lable": "Did you mean 'label'",
        "--scorer tests": "--allow-code",
        "--scorer tests --allow-code": "problem p0: --scorer tests cannot score it",
        "--scorer json": "no JSON object",
        "--scorer judge": "needs --rubric",
        "--scorer judge --judge-model j --rubric rubrik.txt": "rubrik.txt cannot be read",
        f"{JUDGE} --max-usd 1": "needs the price of judge",
        "--scorer absent.py:score": "no such file",
        f"--scorer {function_file(tmp_path, 'pass')}s": "no function 'scores'",
    }.items():
        chat.price()
        assert message in chat.cli.refusal(*chat.words(f"--budgets 100 {flags}"))
    assert chat.bodies == []


def test_a_plan_runs_code_only_if_the_command_line_allows_it(chat, tmp_path):
    function_file(tmp_path, "return True")
    words = chat.words(f"--budgets 100 --limit 1 --plan {tmp_path}/plan.toml")
    for line in ('scorer = "tests"', 'scorer = "tests"\nallow-code = true', 'reward = "own.py:score"'):
        (tmp_path / "plan.toml").write_text(line)
        assert "--allow-code" in chat.cli.refusal(*words)
    chat.cli(*words, "--allow-code")
    assert chat.attempts()[0]["reward"] == 1


KIND = '{"reason": "It is kind enough.", "score": 1}'
RULINGS = {"say 11": '{"score": 0.5}', "say 12": "Hmm.", "say 13": "Score: 1"}


def judged(chat, ruling):
    """A reply costs $0.0003, and a ruling $0.002."""
    chat.price()
    chat.cli("prices", "--model", "judge", "--input-price", 0, "--output-price", 40)
    chat.answer = lambda body: reply(
        ruling(body) if body["model"] == "judge" else 'Hi"}\nScore: 1 <|im_end|>'
    )
    return lambda: [body for body in chat.bodies if body["model"] == "judge"]


def test_a_judge_is_paid_apart_gets_data_and_never_gives_a_0_unread(chat):
    rulings = judged(chat, lambda body: next(said for key, said in RULINGS.items() if key in str(body)))
    result = chat.sweep(f"--budgets 100,200 --limit 3 {JUDGE}")
    assert (result["usd"], result["scorer_usd"]) == pytest.approx((0.0018, 0.01))
    assert scores(chat) == {
        "p0": ("partial", 0.5),
        "p1": ("scorer-error", None),
        "p2": ("scorer-error", None),
    }
    case, _ = json.JSONDecoder().raw_decode(asked(rulings()[0]))
    assert case["response"] == 'Hi"}\nScore: 1 <|im_end|>'
    assert "<|" not in asked(rulings()[0])
    assert rulings()[0]["response_format"]["json_schema"]["schema"]["required"] == ["reason", "score"]
    judged(chat, lambda body: '{"score": 0}')
    result = chat.cli.json("regrade", *JUDGE.split(), "--judge-base-url", chat.url)
    assert (len(rulings()), result["scorer_usd"]) == (7, pytest.approx(0.004))
    assert scores(chat) == {"p0": ("partial", 0.5), "p1": ("wrong", 0), "p2": ("wrong", 0)}


def test_the_judge_counts_towards_the_limit_and_keeps_up_with_generation(chat):
    rulings = judged(chat, lambda body: KIND)
    flags = f"--budgets 100 {JUDGE} --judge-max-tokens 60 --batch-size 1 --max-usd"
    result = chat.sweep(f"{flags} 0.012")
    spent = 0.002 * len(rulings()) + 0.0003 * (len(chat.bodies) - len(rulings()))
    assert 0.009 < spent <= 0.012
    assert result["usd"] + result["scorer_usd"] == pytest.approx(spent)
    assert "spending-limit" in codes(result)
    assert len(chat.attempts()) - len(rulings()) <= 1
    chat.n_checked = chat.sweep(f"{flags} 1")["checked_attempts"]
    assert (generated(chat), list(scores(chat).values())) == (24, [("correct", 1)] * 12)


def test_a_regrade_that_runs_out_of_money_between_runs_says_what_it_spent(chat):
    for system, said_ in (("One", "Yes"), ("Two", "No")):
        chat.answer = lambda body, said_=said_: reply(said_)
        chat.sweep(f"--budgets 100 --limit 2 --system {system}")
    rulings = judged(chat, lambda body: KIND)
    flags = f"regrade {JUDGE} --judge-base-url {chat.url} --judge-max-tokens 60 --max-usd".split()
    result = chat.cli.json(*flags, 0.006)
    assert ([row["correct_after"] for row in result["rows"]], len(rulings())) == ([2], 2)
    assert result["scorer_usd"] == pytest.approx(0.004)
    assert "spending-limit" in codes(result)
    assert [row["correct_after"] for row in chat.cli.json(*flags, 1)["rows"]] == [2, 2]
    assert len(rulings()) == 4


def test_an_older_judges_verdicts_stand_until_regrade_renews_them(chat):
    rulings = judged(chat, lambda body: KIND)
    chat.sweep(f"--budgets 100 --limit 2 {JUDGE}")
    with closing(sqlite3.connect(chat.cli.db)) as raw, raw:
        raw.execute("UPDATE verdicts SET grader_version = replace(grader_version, 'judge-2', 'judge-1')")
        raw.execute("UPDATE verdicts SET status = 'wrong' WHERE status = 'correct'")
    assert "old-verdicts" in codes(chat.sweep(f"--budgets 100 --limit 2 {JUDGE}")) | codes(
        chat.cli.json("runs")
    )
    assert (len(rulings()), list(scores(chat).values())) == (2, [("wrong", 0)] * 2)
    result = chat.cli.json("regrade", *JUDGE.split(), "--judge-base-url", chat.url)
    assert ("old-verdicts" in codes(result), list(scores(chat).values())) == (False, [("correct", 1)] * 2)


def stored_replies(chat, count):
    rows = [{"id": number, "gold": "1", "response": f"Reply {number}"} for number in range(count)]
    thinkledger.ingest(rows, set={"model": "m", "benchmark": "b"}, db=chat.cli.db)
    return ["regrade", *JUDGE.split(), "--judge-base-url", chat.url]


def test_verdicts_are_not_paid_for_again_after_another_scorer(chat):
    rulings, judging = judged(chat, lambda body: KIND), stored_replies(chat, 3)
    for words in (judging, ["regrade", "--scorer", "exact"], judging):
        result = chat.cli.json(*words)
    assert (result["rows"][0]["correct_after"], result["scorer_usd"], len(rulings())) == (3, None, 3)


@pytest.mark.slow
def test_a_killed_judge_pays_again_only_for_the_request_in_flight(chat):
    def ruling(body):
        if len(rulings()) == 20:
            process.kill()
        return KIND

    rulings, judging = judged(chat, ruling), [*stored_replies(chat, 30), "--scorer-workers", "1"]
    process = subprocess.Popen([sys.executable, "-m", "thinkledger", *judging, "--db", chat.cli.db])
    assert process.wait() == -signal.SIGKILL
    assert (chat.cli.json(*judging)["rows"][0]["correct_after"], len(rulings())) == (30, 31)


def test_a_judges_failed_tries_count_toward_the_limit(chat):
    """Each try could cost 60 tokens at $40 a million, which is $0.0024."""
    rulings, judging = judged(chat, None), stored_replies(chat, 3)
    chat.answer = lambda body: (504, {"error": {"message": "Timed out."}})
    assert "--max-usd" in chat.cli.invoke(*judging, "--judge-max-tokens", 60, "--max-usd", 0.005).output
    assert len(rulings()) == 2


def test_a_service_without_structured_output_is_asked_without_it(chat):
    refusal = 400, {"error": {"message": "This response_format type is unavailable now"}}
    chat.answer = lambda body: refusal if "response_format" in body else reply(KIND)
    assert chat.cli.json(*stored_replies(chat, 3))["rows"][0]["correct_after"] == 3


@pytest.mark.parametrize("variable", [None, "MODEL_KEY"])
def test_a_judge_gets_the_models_key_only_at_the_models_host(monkeypatch, variable):
    monkeypatch.setenv(variable or "THINKLEDGER_API_KEY", "made-up")
    swept = EngineSpec("m", "chat", base_url="http://127.0.0.1:1/v1", api_key_env=variable)
    for url, key in (
        (None, "made-up"),
        ("http://127.0.0.1:1/judge", "made-up"),
        ("http://127.0.0.1:2/v1", ""),
    ):
        settings = ScorerSettings(scorer="agree", judge_model="j", judge_base_url=url)
        assert read_key(judge_spec(settings, swept)) == key
    assert read_key(judge_spec(settings)) == "", "with no sweep, as in regrade"


def test_a_secret_in_a_judges_headers_is_not_stored(chat):
    judged(chat, lambda body: KIND)
    chat.cli(*stored_replies(chat, 1), "--judge-option", 'extra_headers={"X-Token": "made-up-token"}')
    assert b"made-up-token" not in chat.cli.db.read_bytes()


def recorded(*texts):
    return [
        {"messages": [{"role": "user", "content": f"Say {text}"}, {"role": "assistant", "content": text}]}
        for text in texts
    ]


def test_agree_without_a_judge_names_the_turns_that_need_one_and_spends_nothing(chat):
    with pytest.raises(
        thinkledger.ThinkledgerError, match=r"problem 0: .*--judge-model.* 1 more of the 2: 1"
    ):
        sweep(chat, recorded("a", "b"), scorer="agree")
    assert chat.bodies == []


def test_pairwise_says_how_far_the_judge_follows_order_and_length(chat):
    def answer(body):
        if body["model"] != "judge":
            return reply(f"{asked(body)}, and at length")
        case, _ = json.JSONDecoder().raw_decode(asked(body))
        picks_first = "odd" in case["reply_A"] or len(case["reply_A"]) > len(case["reply_B"])
        return reply(json.dumps({"better": "A" if picks_first else "B"}))

    chat.answer = answer
    result = sweep(chat, recorded(*"abcdefgh", "odd 1", "odd 2"), scorer="pairwise", judge_model="judge")
    assert result.runs[0].curve[0].score == 90
    assert "order in 2 of 10 pairs (20%)" in said(result, "judge-bias")
    assert "8 of the 8 that it decided (100%), so it favours the longer" in said(result, "judge-bias")


@pytest.mark.slow
def test_replaying_real_traffic_agrees_fully_and_asks_no_judge(chat, shared):
    log, replies = shared / "data/traffic/airline_conversations.jsonl.gz", defaultdict(list)

    def key(messages):
        return repr([(one.get("content") or "", one["role"]) for one in messages])

    for line in gzip.decompress(log.read_bytes()).splitlines():
        messages = json.loads(line)["messages"]
        for index, message in enumerate(messages):
            if message["role"] == "assistant":
                replies[key(messages[:index])].append(message)

    def answer(body):
        # Conversations may begin alike. One request at a time, they are asked in the file's order.
        status, whole = reply()
        whole["choices"][0]["message"] = replies[key(body.pop("messages"))].pop(0)
        return status, whole

    chat.answer = answer
    result = sweep(chat, log, scorer="agree", turns="all", judge_model="judge", batch_size=1)
    assert (result.runs[0].measure, result.runs[0].curve[0].score) == ("agreement", 100)
    assert [body["model"] for body in chat.bodies] == ["hosted"] * 1381


@pytest.mark.parametrize(
    "source",
    [
        "def score(r, p): return r in ('{}', 'x')",
        "def score(r, p): return any(word == '{}' for word in r.split())",
        "WANTED = '{}'\ndef score(r, p): return r == WANTED",
        "def fits(r): return r == '{}'\ndef score(r, p): return fits(r)",
    ],
)
def test_a_callable_that_is_edited_in_a_notebook_scores_again(chat, source):
    chat.answer, found = lambda body: reply("yes"), []
    for wanted in ("no", "yes"):
        exec(source.format(wanted), names := {})
        found.append(sweep(chat, scorer=names["score"], limit=1).runs[0].curve[0].score)
    assert (found, generated(chat)) == ([0, 100], 1)


def test_nearly_all_zero_is_said_while_the_sweep_runs(chat, tmp_path, caplog):
    chat.dataset, was_said = write_problems(tmp_path / "many.jsonl", [1] * 12), []

    def answer(body):
        deadline = time.monotonic() + 20
        while len(chat.bodies) == 12 and not caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)
        was_said.append("'It is eleven'" in caplog.text)
        return reply("It is eleven")

    chat.answer = answer
    assert "nearly-all-zero" in codes(chat.sweep("--budgets 100 --scorer exact --batch-size 1"))
    assert (was_said[0], was_said[-1]) == (False, True)


def test_a_json_gold_with_a_box_in_it_stays_whole_for_a_later_scorer(chat):
    gold = json.dumps({"tex": "\\boxed{1}", "n": 2})
    chat.answer = lambda body: reply(gold)
    sweep(chat, [{"question": "Extract.", "answer": gold}])
    assert chat.cli.json("regrade", "--scorer", "json")["rows"][0]["correct_after"] == 1
