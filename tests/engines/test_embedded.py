import json
import random
from collections import Counter

import pytest

from tests.engines.driving import SMOL, ask, complete_all, generated, prefixes
from tests.engines.tiny_models import (
    END,
    START,
    TEMPLATE,
    TURN_END,
    reference_tokens,
    save_model,
    torch,
    transformers,
)
from thinkledger.engines.embedded import attention, forward_passes
from thinkledger.engines.embedded.sampler import choose_tokens
from thinkledger.engines.interface import EngineError, Sampling, TokenCompletion, TokenRequest
from thinkledger.engines.token_requests import StopRule
from thinkledger.schema.errors import ThinkledgerError

SLOT_BYTES = 2 * 2 * 32 * 4


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return folder, save_model(folder)


@pytest.fixture
def embedded_tokens(monkeypatch):
    """The number of tokens in each forward pass of any model, padding included."""
    counts, embed = [], torch.nn.Embedding.forward
    monkeypatch.setattr(
        torch.nn.Embedding, "forward", lambda layer, ids: counts.append(ids.numel()) or embed(layer, ids)
    )
    return counts


def branching_requests(seed, count):
    """Each prompt is a cut of an earlier one, often with a new ending."""
    draw, prompts = random.Random(seed), [tuple(range(10, 50))]
    for _ in range(count):
        parent = draw.choice(prompts)
        ending = draw.choices(range(4, 100), k=draw.choice([0, 1, 3, 12]))
        prompts.append(parent[: draw.randint(1, len(parent))] + tuple(ending))
    return [TokenRequest(prompt, draw.randint(1, 6), ignore_end=True) for prompt in prompts]


@pytest.mark.parametrize(("seed", "n_slots", "batch_size"), [(0, 10_000, 32), (1, 90, 32), (2, 20, 3)])
def test_tokens_do_not_depend_on_batch_chunks_or_evictions(
    tiny, opened, monkeypatch, seed, n_slots, batch_size
):
    monkeypatch.setattr(forward_passes, "PROMPT_TOKENS_PER_STEP", 17)
    options = {"cache_gib": n_slots * SLOT_BYTES / 2**30}
    engine = opened(tiny[0], "transformers", batch_size=batch_size, options=options)
    requests = branching_requests(seed, 30)
    assert generated(engine, requests) == [reference_tokens(tiny[1], request) for request in requests]
    assert engine._decoder._cache.shape[1] <= max(n_slots, 90)


def test_the_compiled_attention_gives_the_tokens_of_generate(tmp_path, opened, monkeypatch):
    from thinkledger.engines.embedded import cpu_attention

    monkeypatch.setattr(attention, "_LEAST_LOOP_BYTES", 1)
    model = save_model(tmp_path, num_key_value_heads=2, head_dim=32)
    requests = branching_requests(0, 30)
    cpu_attention._loop.cache_clear()
    tokens = generated(opened(tmp_path, "transformers"), requests)
    assert tokens == [reference_tokens(model, request) for request in requests]
    assert cpu_attention._loop.cache_info().hits > 10


def test_the_compiled_attention_reads_bfloat16():
    from thinkledger.engines.embedded.cpu_attention import SingleRows

    torch.manual_seed(0)
    cache, query = torch.randn(70, 2, 2, 16).bfloat16(), torch.randn(3, 6, 16).bfloat16()
    paths = [[5, 3, 9, 1, 7], [0], list(range(30, 66))]
    spans = [forward_passes.RowSpan(range(row, row + 1), path) for row, path in enumerate(paths)]
    for row, attended in enumerate(SingleRows(spans).attend(cache, query, 0.3)):
        keys, values = cache[paths[row]].float().permute(1, 2, 0, 3).repeat_interleave(3, 1)
        expected = (0.3 * query[row, :, None].float() @ keys.mT).softmax(-1) @ values
        assert torch.allclose(attended.float(), expected[:, 0], atol=0.01)


@pytest.mark.parametrize("family", ["llama", "opt"])
def test_log_probabilities_are_the_models_own_whatever_the_temperature(tmp_path, opened, family):
    model = save_model(tmp_path, family)
    request = TokenRequest((START, 20, 30), 6, Sampling(0.6, 0.9, 1), ignore_end=True)
    (completion,) = complete_all(opened(tmp_path, "transformers"), [request])
    logits = model(torch.tensor([request.prompt_ids + completion.token_ids])).logits[0, 2:-1]
    expected = logits.log_softmax(-1)[range(6), completion.token_ids]
    assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_greedy_sequence_that_follows_another_needs_no_pass(tiny, opened, embedded_tokens):
    first = TokenRequest(tuple(range(10, 20)), 12, ignore_end=True)
    expected = reference_tokens(tiny[1], first)
    ahead = TokenRequest(first.prompt_ids + expected[:2], 10, ignore_end=True)
    embedded_tokens.clear()
    assert generated(opened(tiny[0], "transformers"), [first, ahead]) == [expected, expected[2:]]
    assert sum(embedded_tokens) == 10 + 11 + 1


def test_each_distinct_prefix_goes_through_the_model_once(tiny, opened, embedded_tokens):
    engine = opened(tiny[0], "transformers", batch_size=4)
    traces = [TokenRequest(engine.render(ask(f"{n} + {n}?")), 30, ignore_end=True) for n in (1, 1, 22, 333)]
    sequences = [one.prompt_ids + ids for one, ids in zip(traces, generated(engine, traces), strict=True)]
    forks = [TokenRequest((*one[:-cut], 0, 0), 4) for one in sequences[1:] for cut in (1, 9, 20)]
    sequences += [one.prompt_ids + ids for one, ids in zip(forks, generated(engine, forks), strict=True)]
    assert sum(embedded_tokens) == len(prefixes(sequence[:-1] for sequence in sequences))


def test_traces_that_pause_do_not_push_each_other_out_of_a_small_cache(tiny, opened, embedded_tokens):
    engine = opened(tiny[0], "transformers", options={"cache_gib": 150 * SLOT_BYTES / 2**30})
    traces = {ticket: (10 + ticket,) * 8 for ticket in range(8)}
    for ticket, trace in traces.items():
        engine.submit(ticket, TokenRequest(trace, 2, ignore_end=True))
    while min(map(len, traces.values())) < 48:
        for ticket, completion in engine.collect():
            traces[ticket] += completion.token_ids
            if len(traces[ticket]) < 48:
                engine.submit(ticket, TokenRequest(traces[ticket], 2, ignore_end=True))
    assert sum(embedded_tokens) < 1.5 * 8 * 48


def test_scopes_share_nothing(tiny, opened):
    engine = opened(tiny[0], "transformers")
    generated(engine, [TokenRequest((5, 6, 7), 1, cache_scope=scope) for scope in ("a", "b", "b")])
    assert (engine.usage.prefill_tokens, engine.usage.decoded_tokens) == (6, 3)


def test_a_sample_depends_on_its_seed_and_on_no_batch_or_pause(tiny, opened):
    requests = [TokenRequest((5, 6, 7), 12, Sampling(1, 0.95, seed), ignore_end=True) for seed in range(6)]
    together = generated(opened(tiny[0], "transformers"), requests)
    alone = opened(tiny[0], "transformers", batch_size=1)
    assert generated(alone, requests[::-1]) == together[::-1]
    assert len(set(together)) == 6
    rest = requests[0]._replace(prompt_ids=(5, 6, 7, *together[0][:5]), max_tokens=7)
    assert generated(alone, [rest]) == [together[0][5:]]


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.1, 0.4, 0.2, 0.3]),
        (1, 0.6, [0, 4 / 7, 0, 3 / 7]),
        (0.5, 0.9, [0, 16 / 29, 4 / 29, 9 / 29]),
        (1e-6, 1, [0, 1, 0, 0]),
    ],
)
def test_draws_follow_the_tempered_nucleus(temperature, top_p, expected):
    logits = torch.tensor([0.1, 0.4, 0.2, 0.3]).log().expand(2000, -1)
    draws = [(Sampling(temperature, top_p, 3), n) for n in range(2000)]
    counts = Counter(token for token, _ in choose_tokens(logits, draws))
    assert [counts[token] / 2000 for token in range(4)] == pytest.approx(expected, abs=0.035)
    assert all(expected[token] for token in counts)


def test_overflow_is_an_error_and_no_text():
    with pytest.raises(EngineError, match="--dtype"):
        choose_tokens(torch.tensor([[1, torch.nan]]), [(Sampling(), 0)])


@pytest.mark.parametrize(
    ("conditions", "said", "finish"),
    [
        ({}, "\\boxed{4}", None),
        ({"stop_at_box": True}, "\\boxed{4}", "stop"),
        ({"stop_at_box": True}, "\\boxed{\\frac{1}", None),
        ({"stop_text": "</t>"}, "so </t>", "stop"),
        ({"stop_ids": frozenset({ord("!")})}, "so!", "stop"),
        ({}, "x" * 19 + chr(END), "end"),
        ({"ignore_end": True}, "x" * 19 + chr(END), "length"),
    ],
)
def test_stop_rule(conditions, said, finish):
    rule = StopRule(frozenset({END}), lambda ids: "".join(map(chr, ids)))
    assert rule.finish(TokenRequest((1,), 20, **conditions), list(map(ord, said))) == finish


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (TEMPLATE, "<s>system:S<|eot|>user:Q<|eot|>assistant:"),
        (
            TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
            "<s>user:S\n\nQ<|eot|>assistant:",
        ),
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TEMPLATE,
            "<s>user:S\n\nQ<|eot|>assistant:",
        ),
        ("{{ strftime_now('%Y') }}{{ mood }}{{ messages[-1].content }}", "2024calmS\n\nQ"),
        (None, "<s>S\n\nQ\n\n"),
    ],
)
def test_templates_keep_the_instruction_and_one_start_token(tmp_path, opened, template, expected):
    save_model(tmp_path, template=template)
    engine = opened(tmp_path, "transformers", options={"chat_template_kwargs": {"mood": "calm"}})
    assert engine.decode(engine.render(ask("Q", system="S"))) == expected
    assert START not in engine.encode("Wait")


def test_the_templates_end_of_turn_ends_a_turn_though_no_configuration_lists_it(tiny, opened):
    assert opened(tiny[0], "transformers").end_ids == {END, TURN_END}


def test_the_models_own_generation_settings_change_nothing(tmp_path, opened):
    model, request = save_model(tmp_path, "bloom"), TokenRequest((5, 6, 5, 6), 20, ignore_end=True)
    settings = {"do_sample": True, "repetition_penalty": 50.0, "no_repeat_ngram_size": 1, "eos_token_id": 5}
    (tmp_path / "generation_config.json").write_text(json.dumps(settings))
    expected = reference_tokens(model, request)
    assert len(set(expected)) < len(expected)
    assert generated(opened(tmp_path, "transformers"), [request]) == [expected]


def test_other_weights_in_the_same_folder_are_another_revision(tmp_path, opened):
    revisions = []
    for seed in (0, 1, 0):
        save_model(tmp_path, seed=seed)
        revisions.append(opened(tmp_path, "transformers").info.identity["revision"])
    assert revisions[0] == revisions[2] != revisions[1]


def test_bfloat16_runs(tiny, opened):
    request = TokenRequest((5, 6, 7), 1)
    engine = opened(tiny[0], "transformers", dtype="bfloat16")
    assert generated(engine, [request]) == [reference_tokens(tiny[1], request)]


def test_faulty_models_and_settings_are_explained(tiny, tmp_path, opened):
    for model, settings, message in [
        (tmp_path, {}, "holds no config.json"),
        (tmp_path / "absent", {}, "No model named"),
        (tiny[0], {"revision": "main"}, "has no revisions"),
        (tiny[0], {"dtype": "bf16"}, "bfloat16"),
        (tiny[0], {"options": {"devise": "cpu"}}, "Did you mean 'device'"),
        (tiny[0], {"options": {"device": "abacus"}}, "abacus"),
        (tiny[0], {"options": {"cache_gib": -1}}, "cache_gib"),
    ]:
        with pytest.raises(ThinkledgerError, match=message):
            opened(model, "transformers", **settings)
    save_model(tmp_path).model.save_pretrained(tmp_path)
    with pytest.raises(EngineError, match=r"lacks weights such as lm_head"):
        opened(tmp_path, "transformers")


def test_a_repositorys_code_is_not_run_unasked(tmp_path, opened):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(EngineError, match="--trust-remote-code"):
        opened(tmp_path, "transformers")
    assert not (tmp_path / "ran").exists()


@pytest.mark.model
def test_smollm2_says_what_generate_says(opened):
    engine = opened(SMOL, "transformers")
    request = TokenRequest(engine.render(ask("What is the capital of France?")), 16)
    completion, _ = complete_all(engine, [request, TokenRequest(engine.render(ask("Count to ten.")), 5)])
    reference = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    expected = reference.generate(torch.tensor([request.prompt_ids]), max_new_tokens=16, do_sample=False)
    assert completion == TokenCompletion(tuple(expected[0, len(request.prompt_ids) :].tolist()), "end")
    assert "Paris" in engine.decode(completion.token_ids)
    assert engine.parameters_billion() == pytest.approx(0.135, abs=0.001)
