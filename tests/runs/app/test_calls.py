"""An unchanged app gets the option's model and effort, and each call is counted for its own attempt."""

import json
import shutil

import pytest

from tests.runs.app.service import effort_of

SDK_APPS = {
    "openai": """
        import openai
        client = openai.OpenAI()
        def answer(problem):
            chat = dict(model="own", messages=problem["messages"], reasoning_effort="medium")
            assert client.chat.completions.create(**chat).choices[0].message.content == problem["input"]
            chunks = client.chat.completions.create(**chat, stream=True)
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == problem["input"]
            events = client.responses.create(model="own", input=problem["input"], stream=True)
            assert next(iter(events)).delta == problem["input"]
            return client.responses.create(model="own", input=problem["input"]).output_text
    """,
    "async openai": """
        import asyncio, openai
        client = openai.AsyncOpenAI()
        async def answer(problem):
            chat = dict(model="own", messages=problem["messages"])
            replies = await asyncio.gather(*(client.chat.completions.create(**chat) for _ in range(3)))
            chat |= {"stream": True, "stream_options": {"include_usage": True}}
            chunks = await client.chat.completions.create(**chat)
            assert [chunk async for chunk in chunks][-1].usage.prompt_tokens == len(problem["input"])
            return {"response": replies[0].choices[0].message.content}
    """,
    "anthropic": """
        import anthropic
        client, async_client = anthropic.Anthropic(), anthropic.AsyncAnthropic()
        async def answer(problem):
            chat = dict(model="own", messages=problem["messages"], max_tokens=999)
            client.messages.create(**chat, thinking={"type": "enabled", "budget_tokens": 500})
            await async_client.messages.create(**chat)
            async with async_client.messages.stream(**chat) as stream:
                await stream.get_final_text()
            with client.messages.stream(**chat) as stream:
                return stream.get_final_text()
    """,
}


@pytest.mark.parametrize("sdk", SDK_APPS)
def test_an_app_on_a_makers_sdk_is_swept_and_metered_exactly(study, service, sdk):
    study.write(SDK_APPS[sdk])
    study.sweep("--budgets low,high")
    attempts = study.attempts()
    assert [(one["status"], one["detail"]) for one in attempts] == [("correct", None)] * 8
    assert {(body["model"], effort_of(body)) for body in service.bodies} == {("big", "low"), ("big", "high")}
    assert not any("budget_tokens" in body.get("thinking", {}) for body in service.bodies)
    for one in attempts:
        read, written = int(one["problem_id"][1:]) + 1, {"low": 20, "high": 200}[one["budget"]]
        assert (one["steps"], one["prompt_tokens"], one["tokens"]) == (4, 4 * read, 4 * written)
    assert sum(one["tokens"] for one in attempts) == sum(written for _, _, written in service.billed)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_a_program_in_another_language_is_swept(study, service, tmp_path):
    script = tmp_path / "app.mjs"
    script.write_text("""
        import { readFileSync } from "node:fs";
        const problem = JSON.parse(readFileSync(0, "utf8"));
        const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
          method: "POST",
          headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
          body: JSON.stringify({ model: "own", messages: problem.messages }),
        });
        console.log((await reply.json()).choices[0].message.content);
    """)
    study.sweep(f"--app-command 'node {script}'")
    assert [(one["status"], one["tokens"]) for one in study.attempts()] == [("correct", 20)] * 4


def test_many_attempts_at_once_keep_their_own_calls(study, service):
    service.delay_seconds = 0.02
    study.problems(24)
    study.write("""
        from concurrent.futures import ThreadPoolExecutor
        def answer(problem):
            with ThreadPoolExecutor() as threads:
                return list(threads.map(ask, [problem["input"]] * 3))[0]
    """)
    study.sweep("--batch-size 8")
    read = {one["problem_id"]: [call["prompt_tokens"] for call in one["calls"]] for one in study.attempts()}
    assert read == {f"p{at}": [at + 1] * 3 for at in range(24)}


def test_all_else_passes_untouched(study, service):
    fields = {
        "tools": [{"type": "function", "function": {"name": "f"}}],
        "temperature": 0.3,
        "novel": {"a": [1]},
    }
    study.write(f"answer = lambda problem: ask(problem['input'], **{fields})")
    study.sweep("--limit 1")
    messages = [{"role": "user", "content": "w"}]
    assert service.bodies == [{"model": "big", "reasoning_effort": "low", "messages": messages, **fields}]


ROLES = """
    def answer(problem):
        post("/embeddings", {"model": "embedder", "input": "1234567890"})
        ask("12345", model="helper")
        return ask(problem["input"], model="planner")
"""


def test_with_a_role_other_calls_go_on_unchanged_and_are_priced_as_their_own(study, service):
    study.write(ROLES)
    for model, prices in {"big": (1e3, 1e4), "helper": (100, 1e3), "embedder": (10, 0)}.items():
        study.price(model, *prices)
    study.sweep("--role planner --limit 1")
    assert [(body["model"], effort_of(body)) for body in service.bodies] == [
        ("embedder", None),
        ("helper", None),
        ("big", "low"),
    ]
    (attempt,) = study.attempts()
    assert [call["usd"] for call in attempt["calls"]] == pytest.approx([0.0001, 0.0075, 0.201])
    assert attempt["usd"] == pytest.approx(0.2086)


def test_another_models_tokens_are_never_priced_as_the_swept_ones(study, cli):
    study.write(ROLES)
    study.price("big", 1e3, 1e4)
    study.sweep("--role planner --limit 1")
    assert cli.json("cost", "--measured")["rows"][0]["usd"] is None


def test_an_app_can_score_itself(study):
    study.write("answer = lambda problem: {'response': ask('x'), 'score': len(problem['input']) / 4}")
    study.sweep()
    assert [one["score"] for one in study.attempts()] == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("gold", [{}, {"expected": ""}, {"expected": "N/A"}])
def test_an_app_without_gold_answers_must_give_a_score(study, cli, gold):
    study.dataset.write_text(json.dumps({"id": "p0", "input": "w", **gold}))
    command = [word for word in study.command() if word not in ("--scorer", "exact")]
    study.write("answer = lambda problem: ask('x')")
    for _ in range(2):
        refused = cli.invoke(*command)
        assert refused.exit_code == 1
        assert "Problem p0 has no gold answer, and the app gave no score" in " ".join(refused.output.split())
    assert [(one["response"], one["score"]) for one in study.attempts()] == [("x", None)]
    study.write("answer = lambda problem: {'response': ask('x'), 'score': 0.5}")
    (run,) = cli.json(*command)["runs"]
    assert [point["score"] for point in run["curve"]] == [50]


def test_another_gold_leaves_an_apps_own_scores_alone(study, cli):
    study.dataset.write_text('{"id": "p0", "input": "w", "expected": "1", "other": "2"}')
    command = [word for word in study.command() if word not in ("--scorer", "exact")]
    study.write("answer = lambda problem: {'response': ask('x'), 'score': 0.5}")
    cli.json(*command)
    (run,) = cli.json(*command, "--map", "answer=other")["runs"]
    assert [point["score"] for point in run["curve"]] == [50]


def test_editing_the_app_or_a_module_beside_it_starts_a_new_run(study, cli, tmp_path):
    study.write("import wording\nanswer = lambda problem: ask(problem['input'] + wording.END)")
    n_runs = []
    for end in ("", "", "!"):
        (tmp_path / "wording.py").write_text(f"END = {end!r}")
        study.sweep()
        n_runs.append(len(cli.json("runs")["rows"]))
    assert n_runs == [1, 1, 2]


def test_the_recommendation_says_what_to_change_in_the_app(study, cli):
    study.problems(80)
    study.write("answer = lambda problem: ask(problem['input'], model='planner')")
    study.sweep("--role planner --budgets low,high")
    advice = cli.json("recommend", "--benchmark", "words", "--against", "big@high", "--within", 10)
    assert (advice["request"], advice["promise"]["made"]) == (
        {"model": "big", "reasoning_effort": "low"},
        True,
    )
    said = " ".join(cli("recommend", "--benchmark", "words").stdout.split())
    assert "app.py:answer" in said
    assert "planner" in said


def test_an_app_is_piloted_raced_and_reported_like_a_model(study, cli, tmp_path):
    study.problems(80)
    study.price("big", 1, 10)
    study.write("answer = lambda problem: ask(ask(problem['input']))")
    study.sweep("--budgets low,high --limit 4")
    estimate = study.sweep("--budgets low,high --dry-run")
    assert (estimate["max_usd"], estimate["max_prompt_tokens"]) == (None, None)
    # 76 more problems, each with two calls of 20 tokens at low and two of 200 at high.
    assert estimate["expected_tokens"] == pytest.approx(76 * 2 * 220)

    race = study.sweep("--budgets low,high --race --against big@high --within 10 --max-usd 5")["race"]
    assert (race["choice"]["budget"], race["promise"]["made"]) == ("low", True)
    cli("report", "-o", tmp_path / "report.html")
    assert "money goes" in (tmp_path / "report.html").read_text(encoding="utf-8")
