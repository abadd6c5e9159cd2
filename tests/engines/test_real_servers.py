"""Real vLLM, in process and served, and a real llama.cpp server, against transformers in float32."""

import base64
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
import vl_convert
from huggingface_hub import hf_hub_download
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.engines.driving import SMOL, ask, complete_all, generated
from thinkledger.engines.interface import ChatRequest, EngineSpec, Sampling, TokenRequest
from thinkledger.engines.opening import open_engine
from thinkledger.runs.prompts import INTERRUPTION

QUESTIONS = [
    ask("What is the capital of France?"),
    ask("Tom has 12 apples and buys 7 more. How many has he now? Give the answer in a box."),
    ask("Écris « déjà vu » trois fois. 🙂"),
]
STARTUP_SECONDS = 900
EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP = ["run-budget-sweep", "--model", SMOL, "--dataset", "arithmetic", "--limit", "2", "--budgets", "30,40"]
SWEEP += ["--method", "direct,early-stop,force", "--waits", "1", "--answer-tokens", "8"]


@contextmanager
def serving(command, log):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + STARTUP_SECONDS
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], stdout=output, stderr=output
        )
    try:
        while not is_healthy(url):
            assert process.poll() is None, log.read_text()[-3000:]
            assert time.monotonic() < deadline
            time.sleep(0.5)
        yield url
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()


def is_healthy(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health").is_success
    return False


def vllm_command(model):
    flags = "--dtype float32 --enforce-eager --max-model-len 1024 --block-size 32 --max-num-seqs 8"
    # The commit that transformers loads. A mirror of the hub may name another one to vLLM.
    commit = Path(hf_hub_download(model, "config.json")).parent.name
    return ["vllm", "serve", model, "--revision", commit, *flags.split(), "--enable-prompt-tokens-details"]


def server_command(name):
    if name == "vllm":
        return vllm_command(SMOL)
    # Its cache is 16-bit unless told otherwise, which is enough to change a token.
    flags = "--ctx-size 2048 --parallel 2 --threads 1 --cache-type-k f32 --cache-type-v f32 --flash-attn off"
    return ["llama-server", "--model", os.environ["THINKLEDGER_TEST_GGUF"], *flags.split()]


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("vllm", marks=pytest.mark.vllm),
        pytest.param("llama.cpp", marks=pytest.mark.llamacpp),
    ],
)
def served(request, tmp_path_factory):
    with serving(server_command(request.param), tmp_path_factory.mktemp("server") / "log") as url:
        yield request.param, url


@pytest.fixture(scope="module")
def reference():
    with closing(open_engine(EngineSpec(SMOL, "transformers", dtype="float32"))) as engine:
        engine.load()
        yield engine


def assert_agrees(engine, reference):
    prompts = [engine.render(question) for question in QUESTIONS]
    assert prompts == [reference.render(question) for question in QUESTIONS]
    assert engine.decode(prompts[2]) == reference.decode(prompts[2])
    assert "\N{REPLACEMENT CHARACTER}" in engine.decode(engine.encode("🙂")[:-1])
    assert engine.encode(INTERRUPTION) == reference.encode(INTERRUPTION)
    requests = [TokenRequest(prompt, 24) for prompt in prompts]
    expected = complete_all(reference, requests)
    assert {completion.finish for completion in expected} == {"end", "length"}
    completions = complete_all(engine, requests)
    assert [(one.token_ids, one.finish) for one in completions] == [
        (one.token_ids, one.finish) for one in expected
    ]
    assert completions[1].logprobs == pytest.approx(expected[1].logprobs, abs=0.02)
    assert len(completions[1].logprobs) == len(expected[1].token_ids)

    trace, read_before = expected[1].token_ids, engine.usage.prefill_tokens
    follow_ups = [
        TokenRequest(prompts[1] + trace[:12] + engine.encode(INTERRUPTION), 8),
        TokenRequest(prompts[1], 24, stop_ids=frozenset({trace[5]})),
        TokenRequest(prompts[1], 24, stop_text=engine.decode(trace[3:6])),
        TokenRequest(prompts[1], 1),
    ]
    completions = complete_all(engine, follow_ups)
    assert [replace(one, model_version=None) for one in completions] == complete_all(reference, follow_ups)
    assert completions[0].cached_tokens
    assert engine.usage.prefill_tokens - read_before < sum(len(one.prompt_ids) for one in follow_ups)
    read_before = engine.usage.prefill_tokens
    assert len(generated(engine, [requests[0]._replace(cache_scope="a/b", ignore_end=True)])[0]) == 24
    assert engine.usage.prefill_tokens - read_before == len(prompts[0])

    samples = generated(
        engine, [TokenRequest(prompts[1], 10, Sampling(1.5, 0.95, seed)) for seed in (1, 2, 1)]
    )
    assert samples[0] == samples[2] != samples[1]


def attempts(cli):
    return {
        (row["problem_id"], row["budget"], row["method"]): (row["response"], row["tokens"])
        for row in cli.json("attempts")["rows"]
    }


@pytest.fixture(scope="module")
def reference_attempts(tmp_path_factory):
    from tests.conftest import Program

    cli = Program(tmp_path_factory.mktemp("reference") / "ledger.db")
    cli(*SWEEP, "--engine", "transformers")
    assert len(attempts(cli)) == 12
    return attempts(cli)


def test_a_server_gives_the_tokens_of_transformers(served, opened, reference):
    name, url = served
    engine = opened(SMOL, "server", base_url=f"{url}/v1")
    assert (engine.info.identity["server"], engine.info.context_length) == (name, 1024)
    assert engine.end_ids == reference.end_ids
    assert_agrees(engine, reference)


def test_a_sweep_on_a_server_gives_the_attempts_of_transformers(served, cli, reference_attempts):
    cli(*SWEEP, "--base-url", served[1])
    assert attempts(cli) == reference_attempts


def test_the_chat_engine_sweeps_a_real_servers_cap(served, opened, reference):
    requests = [ChatRequest(QUESTIONS[0], "cap", cap, sampling=Sampling()) for cap in (3, 40)]
    cut, whole = complete_all(opened(SMOL, "chat", base_url=served[1]), requests)
    assert (cut.finish, cut.output_tokens, whole.finish) == ("length", 3, "end")
    assert whole.content.startswith(cut.content)
    assert "Paris" in whole.content
    assert whole.prompt_tokens == len(reference.render(QUESTIONS[0]))


@pytest.mark.vllm
def test_vllm_in_process_gives_the_tokens_of_transformers(opened, reference):
    engine = opened(SMOL, "vllm", options={"max-model-len": 512, "block_size": 32})
    assert (engine.info.context_length, engine.info.identity) == (512, reference.info.identity)
    assert_agrees(engine, reference)


@pytest.mark.vllm
def test_a_sweep_on_vllm_prints_only_its_json(cli, db, reference_attempts):
    command = [sys.executable, "-m", "thinkledger", *SWEEP, "--engine", "vllm", "--db", db, "--json"]
    chatty = os.environ | {"VLLM_LOGGING_LEVEL": "INFO", "VLLM_LOGGING_STREAM": "ext://sys.stdout"}
    finished = subprocess.run(command, capture_output=True, text=True, env=chatty)
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert json.loads(finished.stdout)["decoded_tokens"] > 0
    assert attempts(cli) == reference_attempts


@pytest.mark.vllm
def test_a_misspelt_vllm_argument_gets_the_nearest(cli):
    refusal = cli.refusal(*SWEEP, "--engine", "vllm", "--engine-option", "tensor_paralel_size=2")
    assert "Did you mean 'tensor_parallel_size'" in refusal
    refusal = cli.refusal(*SWEEP, "--engine", "vllm", "--engine-option", "trust_remote_code=true")
    assert "Use --trust-remote-code" in refusal


@pytest.mark.parametrize("kind", ["anthropic", "responses"])
def test_a_makers_api_on_a_real_server_gives_the_attempts_of_its_chat_api(served, cli, kind):
    sweep = [
        "run-budget-sweep",
        "--model",
        SMOL,
        "--dataset",
        "arithmetic",
        "--limit",
        2,
        "--budgets",
        "5,40",
    ]
    sweep += ["--base-url", served[1], "--temperature", 0, "--batch-size", 1]
    fields = ("problem_id", "budget", "response", "tokens", "prompt_tokens", "truncated")
    seen = []
    for engine in ("chat", kind):
        (run,) = cli.json(*sweep, "--engine", engine)["runs"]
        rows = cli.json("attempts", "--run", run["name"])["rows"]
        assert all(row["seconds"] > 0 for row in rows)
        assert any(row["cached_tokens"] for row in rows)
        seen.append([[row[field] for field in fields] for row in rows])
    assert seen[0] == seen[1]
    assert [row[3:6:2] for row in seen[1] if row[1] == 5] == [[5, True]] * 2


TOOL_MODEL, IMAGE_MODEL = "ibm-granite/granite-4.0-350m", "HuggingFaceTB/SmolVLM-256M-Instruct"
KINDS = ["chat", "anthropic", "responses"]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "The weather now in a city", "parameters": CITY}
TOOLS = ({"type": "function", "function": WEATHER},)
ABOUT_BOSTON = ({"role": "user", "content": "What is the weather in Boston now?"},)


def gguf(name):
    return str(Path(os.environ["THINKLEDGER_TEST_GGUF"]).with_name(f"{name}.gguf"))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("vllm", marks=pytest.mark.vllm),
        pytest.param("llama.cpp", marks=pytest.mark.llamacpp),
    ],
)
def tool_server(request, tmp_path_factory):
    if request.param == "vllm":
        command = vllm_command(TOOL_MODEL)
        command += ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    else:
        command = ["llama-server", "--model", gguf("tools"), "--ctx-size", "1024", "--parallel", "1"]
        command += ["--threads", "1"]
    with serving(command, tmp_path_factory.mktemp("server") / "log") as url:
        yield url


def greedy(messages, **fields):
    return ChatRequest(messages, "cap", 40, sampling=Sampling(), **fields)


def streamed_by_the_sdk(kind, url):
    """The name, arguments and counts of a call, as the maker's SDK asks for it and reads its stream."""
    asked = {"model": TOOL_MODEL, "extra_body": {"temperature": 0}}
    if kind == "anthropic":
        tool = {"name": WEATHER["name"], "description": WEATHER["description"], "input_schema": CITY}
        messages = anthropic.Anthropic(base_url=url, api_key="EMPTY").messages
        with messages.stream(messages=ABOUT_BOSTON, tools=[tool], max_tokens=40, **asked) as stream:
            reply = stream.get_final_message()
        prompt_tokens = reply.usage.input_tokens + (reply.usage.cache_read_input_tokens or 0)
        prompt_tokens += reply.usage.cache_creation_input_tokens or 0
        return reply.content[-1].name, reply.content[-1].input, prompt_tokens, reply.usage.output_tokens
    sdk = openai.OpenAI(base_url=f"{url}/v1", api_key="EMPTY")
    if kind == "responses":
        tools = [{"type": "function", "strict": False, **WEATHER}]
        events = sdk.responses.create(input=ABOUT_BOSTON, tools=tools, stream=True, **asked)
        reply = list(events)[-1].response
        call, counts = reply.output[-1], (reply.usage.input_tokens, reply.usage.output_tokens)
    else:
        state = ChatCompletionStreamState()
        asked |= {"stream": True, "stream_options": {"include_usage": True}}
        for chunk in sdk.chat.completions.create(messages=ABOUT_BOSTON, tools=TOOLS, **asked):
            state.handle_chunk(chunk)
        reply = state.get_final_completion()
        call = reply.choices[0].message.tool_calls[0].function
        counts = (reply.usage.prompt_tokens, reply.usage.completion_tokens)
    return call.name, json.loads(call.arguments), *counts


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_model_calls_a_tool_and_reads_its_result(tool_server, opened, kind):
    engine = opened(TOOL_MODEL, kind, base_url=tool_server)
    first = engine.complete(greedy(ABOUT_BOSTON, tools=TOOLS))
    (call,) = first.tool_calls
    asked = call["function"]["name"], json.loads(call["function"]["arguments"])
    assert (*asked, first.finish) == ("get_weather", {"city": "Boston"}, "end")
    assert (*asked, first.prompt_tokens, first.output_tokens) == streamed_by_the_sdk(kind, tool_server)
    assert 0 < first.first_token_seconds < first.seconds
    result = (
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": '{"celsius": 17, "sky": "foggy"}'},
    )
    second = engine.complete(greedy(ABOUT_BOSTON + result, tools=TOOLS))
    print(first, second, sep="\n")
    assert "17" in second.content
    assert not second.tool_calls


def test_the_example_app_is_metered_as_a_real_server_counts(tool_server, cli, tmp_path):
    """The app notes the usage in each reply that it gets, which is the server's own count."""
    example, app, seen = EXAMPLES / "app", tmp_path / "support.py", tmp_path / "usage.txt"
    line = "        reply = completion.choices[0].message\n"
    noting = f"        print(completion.usage.model_dump_json(), file=open({str(seen)!r}, 'a'), flush=True)\n"
    app.write_text((example / "support.py").read_text().replace(line, noting + line))
    flags = f"--limit 2 --scorer label --model {TOOL_MODEL} --budgets 64 --temperature 0 --batch-size 1"
    files = ["--app", f"{app}:answer", "--dataset", example / "questions.jsonl"]
    cli("run-budget-sweep", *files, *flags.split(), "--base-url", tool_server)
    attempts = cli.json("attempts")["rows"]
    assert [(one["status"], one["steps"]) for one in attempts] == [("correct", 2)] * 2
    usages = [json.loads(one) for one in seen.read_text().splitlines()]
    for ours, theirs in (("tokens", "completion_tokens"), ("prompt_tokens", "prompt_tokens")):
        assert sum(one[ours] for one in attempts) == sum(one[theirs] for one in usages)


def test_a_real_model_keeps_to_a_response_format(tool_server, opened):
    form = {
        "type": "json_schema",
        "json_schema": {"name": "place", "schema": CITY | {"additionalProperties": False}},
    }
    request = greedy(ask("What is the capital of France?"), response_format=form)
    assert json.loads(opened(TOOL_MODEL, "chat", base_url=tool_server).complete(request).content) == {
        "city": "Paris"
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_prompt_past_a_real_servers_context_is_refused(tool_server, opened, kind):
    completion = opened(TOOL_MODEL, kind, base_url=tool_server).complete(greedy(ask("word " * 2000)))
    assert "context" in completion.refusal


@pytest.mark.llamacpp
def test_a_real_model_reads_an_image_through_each_api(opened, tmp_path):
    command = ["llama-server", "--model", gguf("images"), "--mmproj", gguf("images-mmproj")]
    with serving(
        [*command, "--ctx-size", "2048", "--parallel", "1", "--threads", "1"], tmp_path / "log"
    ) as url:
        for kind, colour in zip(KINDS, ("red", "blue", "green"), strict=True):
            square = f'<rect width="64" height="64" fill="{colour}"/>'
            png = vl_convert.svg_to_png(
                f'<svg xmlns="http://www.w3.org/2000/svg" width="64" height="64">{square}</svg>'
            )
            image = {
                "type": "image_url",
                "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png).decode()}"},
            }
            content = [image, {"type": "text", "text": "What colour is this image?"}]
            completion = opened(IMAGE_MODEL, kind, base_url=url).complete(
                greedy(({"role": "user", "content": content},))
            )
            assert colour in completion.content.lower()
