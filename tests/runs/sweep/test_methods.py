import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.runs.scripted import START, ScriptedEngine, decode, encode, rambler, solver, write_problems
from thinkledger.engines.interface import Sampling, TokenCompletion, TokenRequest
from thinkledger.runs.methods.cues import Cue
from thinkledger.runs.methods.cutting import Direct, EarlyStop
from thinkledger.runs.methods.forcing import Force
from thinkledger.runs.methods.job import Job
from thinkledger.runs.methods.markers import Markers, find_markers, overridden
from thinkledger.runs.prompts import Prompter
from thinkledger.schema.method_table import METHODS, MethodKind
from thinkledger.schema.run_records import PENDING, Attempt, Problem, Trace

CUE = "\n\n**Time's Up!**\nTherefore, the final answer is:"
ASK = "\n\nTherefore, the final answer is:"
THINK = Markers("<think>", "</think>")


def scores(result):
    return [round(point["score"]) for point in result["runs"][0]["curve"]]


def thinker(end, length=10):
    """Thinks for `length` characters at a time."""

    def script(question, said, seed):
        if said.endswith("is:"):
            return " \\boxed{11} and more</s>"
        stretch = said.rpartition("Wait")[2].rpartition("\n")[2]
        return decode(encode("~" * length + end + "It is 7.</s>")[len(encode(stretch)) :])

    return script


def test_direct_cuts_one_trace_at_every_budget(bench):
    result = bench.sweep("--budgets 20,21,100,300")
    assert scores(result) == [33, 33, 67, 100]
    assert len(bench.engine.requests) == 3
    assert result["decoded_tokens"] == 21 + 71 + 211
    rows = bench.attempts()
    assert [rows["p0", 0, budget]["truncated"] for budget in (20, 21)] == [True, False]
    assert (rows["p0", 0, 100]["response"], rows["p0", 0, 100]["tokens"]) == ("~" * 10 + "\\boxed{11}", 21)
    assert (rows["p2", 0, 100]["response"], rows["p2", 0, 100]["status"]) == ("~" * 100, "no-answer")


@pytest.mark.parametrize("obeys_stops", [True, False])
def test_early_stop_splices_the_cue_and_ends_at_the_first_box(bench, obeys_stops):
    bench.engine = ScriptedEngine(obeys_stops=obeys_stops)
    assert scores(bench.sweep("--method early-stop --budgets 45,46,125")) == [33, 33, 100]
    rows = bench.attempts()
    cut = rows["p2", 0, 125]
    assert cut["response"] == "~" * 100 + CUE + " \\boxed{13}"
    assert (cut["tokens"], cut["spliced_tokens"], cut["truncated"]) == (111, len(CUE), False)
    # The first problem takes 21 tokens with its end of turn.
    assert CUE in rows["p0", 0, 45]["response"]
    assert (rows["p0", 0, 46]["response"], rows["p0", 0, 46]["spliced_tokens"]) == (
        "~" * 10 + "\\boxed{11}",
        0,
    )


def test_early_stop_grades_the_conclusion_alone(bench):
    bench.engine.script = lambda question, said, seed: "?" * 54 if said else "\\boxed{11}" + "~" * 99
    bench.sweep("--method early-stop --budgets 40 --alpha 6 --limit 1")
    (row,) = bench.attempts().values()
    assert (row["status"], row["tokens"], row["truncated"]) == ("no-answer", 40, True)


@pytest.mark.parametrize("method", ["early-stop", "force"])
def test_the_answer_is_what_follows_the_cue_and_not_the_last_number(bench, method):
    bench.engine.script = lambda question, said, seed: " 11.\n\nCheck: 6 + 5</s>" if said else "~" * 99
    assert scores(bench.sweep(f"--method {method} --budgets 40 --limit 1")) == [100]


def test_only_early_stop_warns_and_no_prompt_names_the_budget(bench):
    bench.sweep("--method direct,early-stop --style sbs,c2f,aav --budgets 777 --limit 1")
    prompts = [decode(request.prompt_ids) for request in bench.engine.requests]
    assert len(set(prompts)) == 6
    assert sum("**Time's Up!**" in prompt for prompt in prompts) == 3
    assert not any("777" in prompt or "752" in prompt for prompt in prompts)
    assert (
        sum("**Coarse-Grained Reasoning**" in one and "**Fine-Grained Reasoning**" in one for one in prompts)
        == 2
    )
    assert sum("**Quick Answer**" in one and "**Verification**" in one for one in prompts) == 2


def test_accuracy_and_truncation_are_both_shown(bench):
    write_problems(bench.dataset, [10] * 6 + [500] * 4, gold=lambda index: index + 11 if index else 99)
    (point,) = bench.sweep("--budgets 100")["runs"][0]["curve"]
    assert (point["score"], point["truncated_percent"]) == (50, 40)
    assert "50.0" in (table := bench.cli(*bench.words("--budgets 100")).stdout)
    assert "40.0" in table


@pytest.mark.parametrize(("grading", "status"), [("answer", "no-answer"), ("paper", "correct")])
def test_thinking_that_the_template_opened_is_no_answer(bench, grading, status):
    bench.engine = ScriptedEngine(
        lambda *_: "so maybe 11 or else</think>", template="<think>", turn_opening="<think>\n"
    )
    bench.sweep(f"--budgets 14 --limit 1 --grading {grading}")
    (row,) = bench.attempts().values()
    assert (row["response"], row["status"], row["truncated"]) == ("so maybe 11 or", status, True)
    assert row["thinking_tokens"] == 14


def test_own_markers_reach_the_grader(bench):
    bench.engine.script = lambda *_: "[[ maybe 11 ]] It is 12.</s>"
    assert scores(bench.sweep("--budgets 12,50 --think-start [[ --think-end ]]")) == [0, 33]


def test_every_phase_sends_one_start_token(bench):
    bench.sweep("--method direct,early-stop,force --waits 1 --budgets 40,90")
    assert {request.prompt_ids.count(START) for request in bench.engine.requests} == {1}


@pytest.mark.parametrize("obeys_stops", [True, False])
def test_force_replaces_the_end_of_thinking_and_then_asks(bench, obeys_stops):
    bench.engine = ScriptedEngine(thinker("</think>"), template="<think>", obeys_stops=obeys_stops)
    bench.sweep("--method force --waits 2 --budgets 4,11,15,100,200 --limit 1")
    thought = {4: "~" * 4, 11: "~" * 10, 15: "~" * 10 + "Wait~~~~", 100: "Wait".join(["~" * 10] * 3)}
    rows = bench.attempts()
    for budget, text in thought.items():
        row = rows["p0", 0, budget]
        assert row["response"] == f"<think>\n{text}\n</think>{ASK} \\boxed{{11}}"
        assert (row["thinking_tokens"], row["tokens"]) == (min(budget, 33), min(budget, 33) + 11)
        assert row["spliced_tokens"] == 2 + 4 * text.count("Wait") + 2 + len(ASK)
    # Three stretches of thinking, and one answer for both budgets that it never reached.
    assert len(bench.engine.requests) == 3 + 4


def test_force_asks_for_no_empty_pass(bench):
    bench.sweep("--method force --waits 3 --budgets 40 --answer-tokens 20")
    long = [request for request in bench.engine.requests if "for 200" in decode(request.prompt_ids)]
    assert [request.max_tokens for request in long] == [40, 20]


def test_without_markers_the_end_of_the_turn_ends_the_thinking(bench):
    bench.sweep("--method force --waits 1 --budgets 100 --limit 1")
    (row,) = bench.attempts().values()
    assert row["response"] == "~" * 10 + "\\boxed{11}Wait~~~~~" + ASK + " \\boxed{11}"


def test_force_refuses_a_template_that_has_closed_the_thinking(bench):
    bench.engine = ScriptedEngine(template="<think>", turn_opening="<think>\n\n</think>\n\n")
    assert "--think-end" in bench.refusal("--method force --budgets 40")


@pytest.mark.parametrize(
    ("template", "model", "flags", "expected"),
    [
        ("{{ content.split('</think>')[-1] }}", "r1", (None, None), THINK),
        ("plain", "simplescaling/s1.1-32B", (None, None), ("<|im_start|>think", "<|im_start|>answer")),
        ("plain", "acme/llms1-3B", (None, None), None),
        ("<think>", "qwen3", (None, ""), None),
        ("<think>", "qwen3", (None, "END"), ("<think>", "END")),
        (None, "served", (None, None), THINK),
    ],
)
def test_markers(template, model, flags, expected):
    engine = ScriptedEngine()
    engine.chat_template = template
    found = overridden(find_markers(engine, model), *flags)
    assert (found and found[:2]) == (expected and expected[:2])


def test_a_reply_that_the_engine_cut_short_is_no_attempt(bench):
    bench.engine.complete = lambda request: TokenCompletion(encode("~" * 16), "length")
    assert "16 tokens where 100" in bench.cli.invoke(*bench.words("--budgets 100")).stderr
    assert not bench.cli.db.exists()


def test_tokens_past_the_cap_are_dropped(bench):
    bench.engine.complete = lambda request: TokenCompletion(encode("~" * 300 + "\\boxed{11}</s>"), "end")
    bench.sweep("--budgets 32 --limit 1")
    (row,) = bench.attempts().values()
    assert (row["tokens"], row["truncated"], row["status"]) == (32, True, "no-answer")


def play(method, task, results):
    completion = None
    while True:
        try:
            step, completion = task.send(completion), None
        except StopIteration:
            return results
        if isinstance(step, TokenRequest):
            assert step.max_tokens > 0
            completion = method.engine.complete(step)
        elif isinstance(step, Trace | Attempt):
            results.append(step)
        else:
            play(method, step, results)


def replies(method, budgets, sampling, trace=None):
    problem = Problem("p", "11", "Work for 40 and say 11.")
    job, usage = Job(problem, 0, tuple(budgets), sampling, trace), method.engine.usage
    ceiling = method.ceiling(job, method.prompt_tokens(problem))
    usage.decoded_tokens = usage.prefill_tokens = 0
    results = play(method, method.start(job), [])
    assert usage.decoded_tokens <= ceiling.decoded_tokens or not method.engine.obeys_stops
    assert usage.prefill_tokens <= ceiling.sent_tokens
    traces = [trace, *(one for one in results if isinstance(one, Trace))]
    return {one.budget: one for one in results if isinstance(one, Attempt)}, traces[-1]


@pytest.mark.parametrize("name", ["direct", "early-stop", "force"])
@given(
    budgets=st.lists(st.integers(13, 90), min_size=1, max_size=6, unique=True),
    setting=st.sampled_from(
        [
            (solver, None, 0),
            (rambler, None, 1),
            (thinker("</think>", 14), THINK, 0),
            (thinker("END", 14), Markers("", "END"), 0),
        ]
    ),
    waits=st.integers(0, 3),
    kind=st.sampled_from(["transformers", "vllm"]),
    obeys_stops=st.booleans(),
)
def test_shared_separate_and_grown_agree_within_the_budget(name, budgets, setting, waits, kind, obeys_stops):
    script, markers, temperature = setting
    engine, sampling = ScriptedEngine(script, kind=kind, obeys_stops=obeys_stops), Sampling(temperature)
    method = {
        "direct": Direct(engine, Prompter(), markers),
        "early-stop": EarlyStop(engine, Prompter(), markers, alpha=12, cue=Cue(CUE)),
        "force": Force(engine, Prompter(), markers, waits, answer_tokens=12, cue=Cue(ASK)),
    }[name]
    shared, trace = replies(method, budgets, sampling)[0], None
    for budget in budgets:
        assert replies(method, [budget], sampling)[0] == {budget: shared[budget]}
        assert shared[budget].tokens <= budget + 12 * (name == "force")
        assert (shared[budget].thinking_tokens or 0) <= budget
        if not temperature:
            grown, trace = replies(method, [budget], sampling, trace)
            assert grown == {budget: shared[budget]}


def test_a_new_method_takes_a_class_and_a_row(bench, monkeypatch):
    class Halved(Direct):
        def start(self, job):
            for budget in job.token_budgets:
                said = yield from self.generate(
                    job.request(self.prompt(job.problem), budget // 2, "trace", 0)
                )
                yield Attempt(
                    0,
                    job.problem.id,
                    job.sample,
                    budget,
                    PENDING,
                    response=self.text(said.token_ids),
                    tokens=len(said.token_ids),
                )

    monkeypatch.setattr("thinkledger.runs.methods.cutting.Halved", Halved, raising=False)
    monkeypatch.setitem(METHODS, "halved", MethodKind("cutting:Halved"))
    (run,) = bench.sweep("--method halved --budgets 100,200")["runs"]
    assert [round(point["score"]) for point in run["curve"]] == [33, 67]
