"""From a sweep, through `recommend -o`, to `load_policy(...).ask`."""

import json

import pytest

import thinkledger
from tests.engines.driving import SMOL
from tests.runs.scripted import ScriptedEngine, rambler, write_problems
from tests.runs.sweep.test_chat import reply, service  # noqa: F401
from thinkledger.runs.problems import load_dataset


@pytest.fixture
def saved(cli, tmp_path):
    """Saves the recommendation, with `changes` to each of its steps, and gives the file."""

    def save(*changes, benchmark="problems", flags=(), **policy):
        cli("recommend", "--benchmark", benchmark, "-o", path := tmp_path / "policy.json", *flags)
        written = json.loads(path.read_text())
        steps = [written["steps"][0] | change for change in changes] or written["steps"]
        path.write_text(json.dumps(written | policy | {"steps": steps}))
        return path

    return save


@pytest.fixture
def scripted(bench, monkeypatch):
    monkeypatch.setattr("thinkledger.runs.policy.step_runner.open_engine", lambda spec: bench.engine)
    return bench


@pytest.mark.model
@pytest.mark.parametrize("flags", ["--method direct", "--method force --temperature 0.7 --answer-tokens 12"])
def test_a_policy_gives_the_attempts_that_a_real_model_was_measured_by(cli, saved, flags):
    cli("prices", "--model", SMOL, "--input-price", 1, "--output-price", 2)
    sweep = f"--model {SMOL} --engine transformers --dataset arithmetic --limit 2 --budgets 12,24 {flags}"
    cli("run-budget-sweep", *sweep.split())
    measured = {row["problem_id"]: row for row in cli.json("attempts")["rows"] if row["budget"] == 24}
    with thinkledger.load_policy(saved({"budget": 24}, benchmark="arithmetic")) as policy:
        for problem in load_dataset("arithmetic", limit=2).problems:
            answer, row = (
                policy.ask([{"role": "user", "content": problem.question}], id=problem.id),
                measured[problem.id],
            )
            assert (answer.response, answer.answer, answer.tokens) == (
                row["response"],
                row["answer"],
                row["tokens"],
            )
            assert len(answer.response) > 40
            assert answer.usd >= (answer.prompt_tokens + 2 * answer.tokens) / 1e6 * 0.999


def test_a_forced_answer_comes_without_the_thinking(scripted, saved):
    scripted.sweep("--method force --budgets 40,120")
    answer = thinkledger.load_policy(saved()).ask("Work for 200 and say 7.")
    assert (answer.answer, answer.budget, answer.samples, answer.usd) == ("7", 120, 1, None)
    assert answer.response.startswith("~" * 120)
    assert "~" not in answer.text


def test_a_vote_and_a_reward_pick_among_the_measured_samples(scripted, saved):
    scripted.engine = ScriptedEngine(rambler)
    scripted.sweep("--budgets 200 --samples 5")
    rows = [scripted.attempts()["p0", sample, 200] for sample in range(5)]
    answers, question = [row["answer"] for row in rows], "Work for 10 and say 11."
    voted = thinkledger.load_policy(saved({"k": 5, "selection": "vote"})).ask(question, id="p0")
    assert (voted.answer, voted.tokens) == (
        max(answers, key=answers.count),
        sum(row["tokens"] for row in rows),
    )
    path = saved({"k": 5, "selection": "rerank", "ranked_by": "reward"})
    longest = thinkledger.load_policy(path, reward=lambda text, problem: len(text)).ask(question, id="p0")
    assert longest.response == max((row["response"] for row in rows), key=len)
    with pytest.raises(thinkledger.ThinkledgerError, match="reward="):
        thinkledger.load_policy(path)


def test_escalation_moves_up_when_the_check_fails_and_counts_every_step(scripted, saved):
    scripted.sweep("--budgets 30,300")
    path = saved({"budget": 30}, {"budget": 300}, escalate="verifier")
    policy = thinkledger.load_policy(path, verifier=lambda text, problem: problem["wanted"] in text)
    easy, hard = (policy.ask(f"Work for {length} and say 7.", wanted="7") for length in (10, 100))
    assert [(one.step, one.answer, one.tokens) for one in (easy, hard)] == [(0, "7", 20), (1, "7", 30 + 110)]


def test_a_chat_policy_sends_what_the_sweep_sent_and_moves_up_when_unsure(service, saved, caplog):  # noqa: F811
    def answer(body):
        status, payload = reply()
        sureness = -0.1 if "say 11" in str(body["messages"]) else -2
        payload["choices"][0]["logprobs"] = {"content": [{"token": "x", "logprob": sureness}]}
        return status, payload

    service.answer = answer
    service.sweep("--budgets low,high --limit 2 --system Careful.")
    swept = list(service.bodies)
    policy = thinkledger.load_policy(
        saved({"budget": "low", "accept_at": -1}, {"budget": "high"}, escalate="confidence")
    )
    assert "The policy sends requests for hosted to http://127.0.0.1" in caplog.text
    assert [policy.ask(f"Work for 1 and say {number}.").budget for number in (11, 12)] == ["low", "high"]
    assert len(service.bodies) == len(swept) + 3
    assert all(body in swept for body in service.bodies)


def test_thinking_that_a_service_passes_off_as_an_answer_is_none_as_when_measured(service, saved):  # noqa: F811
    whole, cut = reply("Hm.</think>\\boxed{11}"), reply("Maybe \\boxed{12}, but", finish="length")
    service.answer = lambda body: whole if "say 11" in str(body) else cut
    service.sweep("--budgets 100 --limit 2")
    assert [row["answer"] for row in service.attempts()] == ["11", None]
    with thinkledger.load_policy(saved()) as policy:
        answers = [policy.ask(f"Work for 1 and say {number}.") for number in (11, 12)]
    assert [(one.text, one.answer) for one in answers] == [("\\boxed{11}", "11"), ("", None)]


def test_an_imported_choice_needs_to_be_told_its_service(service, saved, tmp_path):  # noqa: F811
    (logs := tmp_path / "problems.csv").write_text("model,task,resolved,cost\nm,a,1,0.1\nm,b,0,0.2\n")
    service.cli("ingest", logs)
    service.cli("alias", "m", "A Model", "--kind", "model")
    with pytest.raises(thinkledger.ThinkledgerError, match="base_url="):
        thinkledger.load_policy(path := saved())
    assert thinkledger.load_policy(path, base_url=service.url).ask("Hello").text == "\\boxed{11}"
    assert {
        key: service.bodies[0][key]
        for key in service.bodies[0].keys() - {"logprobs", "stream", "stream_options"}
    } == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hello"}],
    }


@pytest.mark.parametrize("text", ["", "{}", '{"benchmark": "b", "steps": [{"model": "m", "k": 0}]}'])
def test_a_file_that_is_no_policy(tmp_path, text):
    (path := tmp_path / "policy.json").write_text(text)
    with pytest.raises(thinkledger.ThinkledgerError, match="recommend -o"):
        thinkledger.load_policy(path)


def test_a_scorer_whose_name_is_null_is_refused(tmp_path):
    policy = {"benchmark": "b", "steps": [{"model": "m", "scorer": {"name": None}}]}
    (path := tmp_path / "policy.json").write_text(json.dumps(policy))
    with pytest.raises(thinkledger.ThinkledgerError, match=r"steps\.0 .*scorer\.name must be"):
        thinkledger.load_policy(path)


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {}},
        {"environment": {"opened": None}},
        {"environment": {"opened": {"options": {}}}},
        {"environment": {"opened": {"kind": "vllm", "options": None}}},
    ],
)
def test_a_policy_that_has_lost_its_engine_is_refused(scripted, saved, change):
    write_problems(scripted.dataset, [10])
    scripted.sweep("--budgets 30")
    with pytest.raises(thinkledger.ThinkledgerError, match="does not say how its model was run"):
        thinkledger.load_policy(saved(change))


def test_a_policy_cannot_run_a_strangers_code(scripted, saved, monkeypatch):
    write_problems(scripted.dataset, [10])
    scripted.sweep("--budgets 30")
    opened = {"kind": "vllm", "options": {"trust_remote_code": True}}
    specs = []
    monkeypatch.setattr(
        "thinkledger.runs.policy.step_runner.open_engine", lambda spec: specs.append(spec) or scripted.engine
    )
    thinkledger.load_policy(saved({"environment": {"opened": opened}})).ask("Work for 3 and say 7.")
    assert [(spec.options, spec.trust_remote_code) for spec in specs] == [({}, False)]
