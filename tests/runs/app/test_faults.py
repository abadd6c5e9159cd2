"""An app's own fault scores 0, a fault around it does not count, and money and keys stay safe."""

import signal
import socket
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

ECHO = "answer = lambda problem: ask(problem['input'])"


@pytest.mark.parametrize(
    ("fault", "flags", "said"),
    [
        ("1 / 0", "", "ZeroDivisionError: division by zero (app.py, line"),
        ("time.sleep(99)", "--app-timeout 1", "--app-timeout"),
        ("[ask('x') for _ in iter(int, 1)]", "--max-steps 5", "--max-steps"),
        ("os._exit(7)", "", "status 7"),
        ("return None", "", "returned None"),
    ],
)
def test_an_apps_own_fault_scores_0_and_the_sweep_goes_on(study, fault, flags, said):
    study.write(f"""
        def answer(problem):
            text = ask(problem["input"])
            if problem["id"] == "p1":
                {fault}
            return text
    """)
    study.sweep(flags)
    attempts = study.attempts()
    assert [one["score"] for one in attempts] == [1, 0, 1, 1]
    assert said in attempts[1]["detail"]
    assert attempts[1]["tokens"] >= 20


def test_a_slow_service_is_no_hang_of_the_app(study, service):
    service.delay_seconds = 1.5
    study.write(ECHO)
    study.sweep("--app-timeout 1 --limit 2")
    assert [one["score"] for one in study.attempts()] == [1, 1]


@pytest.mark.parametrize(("status", "message"), [(503, "down"), (429, "slow down"), (200, "break")])
def test_an_outage_is_not_scored_even_if_the_app_hides_it_and_is_run_on_resuming(
    study, service, status, message
):
    study.write("""
        import openai
        client = openai.OpenAI(max_retries=0)
        def answer(problem):
            try:
                chat = dict(model="own", messages=problem["messages"], stream=True)
                chunks = client.chat.completions.create(**chat)
                return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            except Exception:
                return "Sorry."
    """)
    service.fault = lambda body: (status, message) if body["messages"][0]["content"] == "ww" else None
    assert "failed on a call of the app" in study.failure("--batch-size 1")
    assert [one["problem_id"] for one in study.attempts()] == ["p0", "p2", "p3"]
    service.fault = lambda body: None
    study.sweep("--batch-size 1")
    assert [one["score"] for one in study.attempts()] == [1] * 4


def test_an_error_reaches_the_app_whose_own_retry_counts(study, service):
    faults = [(503, "busy")]
    service.fault = lambda body: faults.pop() if faults else None
    study.write("""
        def answer(problem):
            try:
                return ask(problem["input"]) + "?"
            except urllib.error.HTTPError as error:
                assert (error.code, error.headers["x-request-id"]) == (503, "r-1")
                assert json.load(error) == {"error": {"message": "busy"}}
                return ask(problem["input"])
    """)
    study.sweep("--limit 1")
    assert [(one["score"], one["steps"]) for one in study.attempts()] == [(1, 1)]


def test_a_service_that_refuses_our_field_is_no_failure_of_the_app(study, service):
    service.fault = lambda body: (400, "Unsupported parameter: reasoning_effort")
    study.write(ECHO)
    assert "Unsupported parameter" in study.failure()
    assert study.attempts() == []


@pytest.mark.parametrize("own_cap", ["", ", max_tokens=300"])
def test_the_limit_holds_against_an_endless_loop(study, service, own_cap):
    study.write(f"""
        def answer(problem):
            while problem["id"] != "p0":
                try:
                    ask("again"{own_cap})
                except Exception:
                    pass
            return ask(problem["input"])
    """)
    study.price("big", 10, 100)
    result = study.sweep("--budgets high --max-usd 0.5 --max-steps 100000 --batch-size 3")
    billed = sum(read * 10 + written * 100 for _, read, written in service.billed) / 1e6
    assert 0.4 < billed <= 0.5
    assert "spending-limit" in {warning["code"] for warning in result["warnings"]}
    assert [one["problem_id"] for one in study.attempts()] == ["p0"]


def test_failed_calls_that_may_be_billed_count_toward_the_limit(study, service):
    service.fault = lambda body: (504, "timed out")
    study.write("""
        def answer(problem):
            while True:
                try:
                    ask("again", max_tokens=1000)
                except Exception:
                    pass
    """)
    study.price("big", 0, 100)
    study.cli.invoke(*study.command("--max-usd 0.55"))
    assert len(service.requests) == 5


def test_a_limit_needs_the_price_of_every_model_that_the_app_calls(study, service):
    study.write("answer = lambda problem: ask('x', model='helper')")
    study.price("big", 1, 1)
    assert "helper has no price" in study.failure("--role planner --max-usd 1")
    assert service.requests == []


@pytest.mark.parametrize(
    ("source", "flags", "said"),
    [
        ("answer = lambda problem: 'w'", "", "no call through the gateway"),
        (ECHO, "--role plannr", "It asked for own"),
        ("answer = lambda problem: post('/images/generations', {})", "", "cannot be metered"),
        ("import missing_package", "", "ModuleNotFoundError"),
        ("", "", "no function 'answer'"),
        ("", "--app-command 'no-such-program'", "not found"),
    ],
)
def test_an_app_that_cannot_be_measured_stops_the_sweep(study, source, flags, said):
    study.problems(30)
    study.write(source)
    assert said in study.failure(flags)
    assert study.attempts() == []


def test_a_problem_that_needs_no_model_is_kept(study):
    study.write("answer = lambda problem: 'w' if problem['id'] == 'p0' else ask(problem['input'])")
    study.sweep("--batch-size 1")
    assert [(one["score"], one["tokens"]) for one in study.attempts()] == [(1, 0), (1, 20), (1, 20), (1, 20)]
    assert [one["steps"] for one in study.attempts()] == [0, 1, 1, 1]


@pytest.mark.parametrize("flags", ["--race --budgets low,high", "--model big --model small --max-usd 5"])
def test_an_app_that_seldom_needs_a_model_can_be_measured_in_small_steps(study, flags):
    study.write("answer = lambda problem: ask('wwww') if problem['id'] == 'p3' else problem['input']")
    study.price("big", 1, 1)
    study.price("small", 1, 1)
    study.sweep(flags)
    assert sorted(one["steps"] for one in study.attempts()) == [0] * 6 + [1] * 2


def test_the_real_key_goes_to_the_service_and_never_to_the_app(study, service, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVICE_KEY", "real-key-0123456789")
    monkeypatch.setenv("COPY_OF_IT", "real-key-0123456789")
    service.fault = lambda body: (400, "bad real-key-0123456789") if body.get("user") else None
    study.write(f"""
        def answer(problem):
            seen = [dict(os.environ)]
            for call in (lambda: ask("x", user="u"), lambda: post("/chat/completions", {{}}, key="guess")):
                try:
                    call()
                except urllib.error.HTTPError as error:
                    seen += [error.code, error.read().decode()]
            open({str(tmp_path / "seen")!r}, "w").write(json.dumps(seen))
            return ask(problem["input"])
    """)
    study.sweep("--api-key-env SERVICE_KEY --limit 1")
    seen = (tmp_path / "seen").read_text()
    assert "real-key" not in seen
    assert b"real-key" not in study.cli.db.read_bytes()
    assert ", 401, " in seen
    assert [headers["authorization"] for _, headers, _ in service.requests] == [
        "Bearer real-key-0123456789"
    ] * 2
    port = int(seen.split('"ANTHROPIC_BASE_URL": "http://127.0.0.1:')[1].partition('"')[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_a_plan_cannot_make_an_app_run(study, cli, tmp_path):
    study.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    plan = tmp_path / "plan.toml"
    plan.write_text(f'model = "big"\ndataset = "words.jsonl"\nbudgets = ["low"]\napp = "{study.file}:answer"')
    assert "--app" in cli.refusal("run-budget-sweep", "--plan", plan, "--base-url", study.service.url)
    assert not (tmp_path / "ran").exists()


def test_the_user_is_told_how_often_the_tools_will_run(study, caplog):
    study.write(ECHO)
    study.sweep("--budgets low,high")
    assert "8 times" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_sweep_leaves_no_process_behind(study, tmp_path, ending):
    study.write(f"""
        def answer(problem):
            child = subprocess.Popen(["sleep", "600"])
            print(os.getpid(), child.pid, file=open({str(tmp_path / "ids")!r}, "a"), flush=True)
            child.wait()
    """)
    (tmp_path / "ids").touch()
    words = [sys.executable, "-m", "thinkledger", "--db", study.cli.db, *study.command()]
    # A job that a shell starts in the background inherits a wish to ignore Ctrl-C.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(list(map(str, words)), preexec_fn=heed_ctrl_c) as sweep:
        while len(ids := (tmp_path / "ids").read_text().split()) < 4:
            assert sweep.poll() is None
            time.sleep(0.05)
        processes = [psutil.Process(int(one)) for one in ids]
        sweep.send_signal(ending)
    _, left = psutil.wait_procs(processes, timeout=3)
    assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []
    assert study.attempts() == []
