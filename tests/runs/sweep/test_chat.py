"""Sweeps of a chat service, through the real chat engine and a scripted server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.runs.scripted import write_problems


def reply(content="\\boxed{11}", reasoning=None, *, output=50, thinking=None, finish="stop"):
    usage = {"prompt_tokens": 100, "completion_tokens": output, "total_tokens": 100 + output}
    if thinking is not None:
        usage["completion_tokens_details"] = {"reasoning_tokens": thinking}
    message = {"role": "assistant", "content": content, "reasoning_content": reasoning}
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


class Service:
    def __init__(self, cli, dataset):
        self.cli, self.dataset, self.url = cli, dataset, None
        self.answer, self.bodies = lambda body: reply(), []

    def words(self, flags):
        where = ["--engine", "chat", "--base-url", self.url, "--dataset", self.dataset]
        model = [] if "--model" in flags else ["--model", "hosted"]
        return ["run-budget-sweep", *model, *where, *flags.split()]

    def sweep(self, flags):
        return self.cli.json(*self.words(flags))

    def attempts(self):
        return self.cli.json("attempts")["rows"]

    def price(self):
        self.cli("prices", "--model", "hosted", "--input-price", 1, "--output-price", 4)


@pytest.fixture
def service(cli, tmp_path):
    service = Service(cli, write_problems(tmp_path / "problems.jsonl", [1] * 12))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            service.bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, answer = service.answer(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        service.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield service
        server.shutdown()


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def test_each_cap_is_a_request(service):
    service.answer = lambda body: (
        reply() if body["max_tokens"] > 50 else reply("So", output=20, finish="length")
    )
    result = service.sweep("--budgets 20,200 --limit 1")
    curve = [(one["budget"], one["score"], one["truncated_percent"]) for one in result["runs"][0]["curve"]]
    assert (curve, result["decoded_tokens"], codes(result)) == ([(20, 0, 100), (200, 100, 0)], 70, set())


def test_effort_labels_keep_their_order_and_the_services_sampling(service):
    (run,) = service.sweep("--budgets High,low,medium --limit 1")["runs"]
    assert (run["method"], [point["budget"] for point in run["curve"]]) == (
        "effort",
        ["low", "medium", "high"],
    )
    assert {body["reasoning_effort"] for body in service.bodies} == {"low", "medium", "high"}
    assert not any("temperature" in body for body in service.bodies)


@pytest.mark.parametrize(
    ("control", "thinking"), [("thinking-budget", 300), ("thinking-budget", None), ("cap", 300)]
)
def test_an_ignored_budget_is_flagged_and_is_no_saturation(service, control, thinking):
    service.answer = lambda body: reply(reasoning="hm " * 300, output=310, thinking=thinking)
    result = service.sweep(f"--budgets 32,64,128,400 --control {control} --limit 2")
    assert "budget-not-enforced" in codes(result)
    rows = service.attempts()[:4]
    assert [(row["budget"], row["over_budget"]) for row in rows] == [
        (32, True),
        (64, True),
        (128, True),
        (400, False),
    ]
    assert {(row["tokens"], row["thinking_tokens"]) for row in rows} == {(310, thinking)}
    assert any(
        "enforced" in code for code in codes(service.cli.json("fit", "--series", result["runs"][0]["series"]))
    )


@pytest.mark.parametrize(
    ("content", "finish", "status"),
    [("", "stop", "correct"), (None, "length", "no-answer"), ("I cannot say.", "stop", "no-answer")],
)
def test_the_reasoning_field_is_the_answer_only_where_it_is_all_of_a_whole_reply(
    service, content, finish, status
):
    service.answer = lambda body: reply(content, "\\boxed{11}", finish=finish)
    service.sweep("--budgets 100 --limit 1")
    assert [row["status"] for row in service.attempts()] == [status]


def test_one_reply_shows_that_the_template_opened_the_thinking_of_all(service):
    service.answer = lambda body: reply("so maybe 11 or", output=4, finish="length")
    service.sweep("--budgets 4 --limit 1")
    service.answer = lambda body: reply("so maybe 11 or 12</think>It is 11.")
    assert [point["score"] for point in service.sweep("--budgets 4,99 --limit 1")["runs"][0]["curve"]] == [
        0,
        100,
    ]
    assert [row["status"] for row in service.attempts()] == ["no-answer", "correct"]


def test_half_a_character_is_stored(service):
    service.answer = lambda body: reply("It is \ud83d", finish="length")
    service.sweep("--budgets 50 --limit 1")
    assert service.attempts()[0]["response"][:6] == "It is "


def test_a_hosted_model_has_its_list_price(service):
    result = service.sweep("--budgets 50 --limit 1 --max-usd 1 --model gpt-4o-mini")
    assert (result["usd"], codes(result) >= {"list-price"}) == (
        pytest.approx((100 * 0.15 + 50 * 0.6) / 1e6),
        True,
    )


def test_a_400_is_one_clear_error_and_scores_nothing(service):
    service.answer = lambda body: (400, {"error": {"message": "This model does not support prefill."}})
    assert service.cli.refusal(*service.words("--budgets 100 --limit 1")).count("not support prefill") == 1
    assert len(service.bodies) == 1


def test_a_method_that_needs_a_prefilled_turn_sends_nothing(service):
    assert "--engine server" in service.cli.refusal(*service.words("--budgets 100 --method early-stop"))
    assert service.bodies == []


def test_thinking_is_billed_as_output(service):
    service.price()
    service.answer = lambda body: reply(output=1000, thinking=950)
    assert service.sweep("--budgets high --limit 1")["usd"] == pytest.approx(0.0041)


def test_a_dry_run_bounds_the_cost_and_spends_nothing(service):
    assert codes(service.sweep("--budgets 100,400 --dry-run")) == {"unknown-cost"}
    assert not service.cli.db.exists()
    service.price()
    estimate = service.sweep("--budgets 100,400 --dry-run")
    assert (estimate["new_attempts"], estimate["max_decoded_tokens"], service.bodies) == (24, 12 * 500, [])
    service.answer = lambda body: reply(output=body["max_tokens"])
    assert estimate["max_usd"] / 1.2 < service.sweep("--budgets 100,400")["usd"] <= estimate["max_usd"]
    assert service.sweep("--budgets 100,400 --dry-run")["max_usd"] == 0
    assert service.sweep("--budgets high --dry-run")["max_usd"] is None


@pytest.mark.parametrize("cap", [1000, 10])
def test_max_usd_holds_even_if_the_cap_is_ignored_and_the_sweep_goes_on_later(service, cap):
    service.price()
    service.answer = lambda body: reply(output=1000)
    stopped = service.sweep(f"--budgets {cap} --max-usd 0.019")
    assert (len(service.bodies), stopped["usd"]) == (4, pytest.approx(4 * 0.0041))
    assert ("spending-limit" in codes(stopped), stopped["runs"][0]["state"]) == (True, "interrupted")
    finished = service.sweep(f"--budgets {cap} --max-usd 1")
    assert (len(service.bodies), finished["runs"][0]["state"]) == (
        12 + finished["checked_attempts"],
        "finished",
    )
    assert "spending-limit" not in codes(finished)


def test_max_usd_below_one_request_or_without_a_cap_sends_nothing(service):
    service.price()
    assert "--output-cap" in service.cli.refusal(*service.words("--budgets high --max-usd 5"))
    assert "spending-limit" in codes(service.sweep("--budgets 1000 --max-usd 0.004"))
    assert service.bodies == []


def test_unfinished_thinking_in_the_answers_field_is_no_answer(service):
    service.answer = lambda body: (
        reply(reasoning="so maybe 11 or 12")
        if body["max_tokens"] > 50
        else reply("so maybe 11 or", output=5, finish="length")
    )
    service.sweep("--budgets 5,200 --limit 1")
    assert {row["budget"]: row["status"] for row in service.attempts()} == {5: "no-answer", 200: "correct"}


def test_a_service_that_cuts_below_the_cap_is_no_plateau(service):
    service.answer = lambda body: reply("So", output=16, finish="length")
    (warning,) = service.sweep("--budgets 16,64,128 --limit 1")["warnings"]
    assert warning["code"] == "cut-off"
    assert "at 64, 128," in warning["message"]


def test_a_higher_cap_reuses_the_replies_after_the_benchmark_is_renamed(service):
    service.sweep("--budgets low --output-cap 1000")
    service.cli("alias", "problems", "Sums", "--kind", "benchmark")
    for _ in range(2):
        (run,) = service.sweep("--budgets low --output-cap 2000")["runs"]
        assert (run["id"], run["new_attempts"]) == (2, 0)
