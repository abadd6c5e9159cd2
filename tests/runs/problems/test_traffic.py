"""Tools, images and recorded conversations as problems.

The files in `spans/` were written by OpenTelemetry's JSON file exporter while the OpenAI SDK talked to a
scripted server: `official*` under opentelemetry-instrumentation-genai-openai 1.3b0, `openai_v2` under
opentelemetry-instrumentation-openai-v2 2.4b0, and `openllmetry` under
opentelemetry-instrumentation-openai 0.62.
"""

import base64
import csv
import json
from collections import Counter
from pathlib import Path

import pytest

from thinkledger.runs.problems import load_dataset
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.scorer_table import scorer_kind

SPANS = Path(__file__).parent / "spans"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}, "on": {"type": "boolean"}}}
FUNCTION = {"name": "set_lamp", "description": "Switch a lamp.", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "set_lamp", "arguments": '{"room": "hall", "on": true}'},
}
GOLD = [{"name": "set_lamp", "arguments": {"room": "hall", "on": True}}]
CHAT = [
    {"role": "system", "content": "You run the lamps."},
    {"role": "user", "content": "Light the hall."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "done"},
    {"role": "assistant", "content": "The hall is lit."},
]
BOTH_TURNS = [(CHAT[:2], CHAT[2], [TOOL]), (CHAT[:4], CHAT[4], [TOOL])]


@pytest.fixture
def load(tmp_path):
    def load(source, scorer="agree", **options):
        if isinstance(source, list):
            path = tmp_path / "data" / "log.jsonl"
            path.parent.mkdir(exist_ok=True)
            path.write_text("".join(json.dumps(row) + "\n" for row in source))
            source = path
        return load_dataset(source, scorer=scorer_kind(scorer), **options)

    return load


def turns(problems):
    return [(list(one.messages), one.reference, list(one.tools)) for one in problems]


def talk(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def test_every_reply_of_a_conversation_is_a_problem_of_one_group(load):
    row = {"session_id": "s", "messages": [*CHAT, *talk("Bye.")], "tools": [TOOL], "shop": "north"}
    problems = load([row], turns="all").problems
    assert turns(problems) == BOTH_TURNS
    assert [(one.id, one.group, one.gold, one.columns) for one in problems] == [
        (name, "s", None, {"session_id": "s", "shop": "north"}) for name in ("0/1", "0")
    ]
    assert load([row]).problems == problems[1:]


def test_a_reply_of_weight_0_is_context_alone(load):
    messages = talk("a", "b", "c", "d")
    weighted = [messages[0], messages[1] | {"weight": 0}, *messages[2:]]
    assert turns(load([{"messages": weighted}], turns="all").problems) == [(messages[:3], messages[3], [])]


def test_lines_that_carry_on_from_each_other_are_one_conversation_and_repeat_no_turn(load):
    chats = [
        talk("Hi", "Hello"),
        talk("Hi", "Hello"),
        talk("Hi", "Hello", "a", "b"),
        talk("Hi", "Hello", "c", "d"),
    ]
    problems = load([{"messages": chat} for chat in chats], turns="all").problems
    assert [(one.reference["content"], one.group) for one in problems] == [
        ("Hello", "0"),
        ("Hello", "1"),
        ("b", "0"),
        ("d", "1"),
    ]


def test_a_limit_draws_across_conversations_and_a_larger_one_adds_to_it(load):
    rows = [{"messages": talk(*(f"{number} {at}" for at in range(20)))} for number in range(30)]
    few, more = (load(rows, turns="all", limit=limit).problems for limit in (30, 60))
    assert Counter(Counter(one.group for one in few).values()) == {1: 30}
    assert len({len(one.messages) for one in few}) > 5
    assert {one.id for one in few} < {one.id for one in more}


def test_turns_share_their_messages_and_tools(load):
    rows = [{"conversation_id": name, "messages": CHAT, "tools": [TOOL]} for name in "ab"]
    problems = load(rows, turns="all").problems
    assert len({(id(one.messages[0]), id(one.tools)) for one in problems}) == 1 < len(problems)


def test_a_recorded_call_is_the_gold_and_a_recorded_text_means_no_call(load):
    problems = load([{"messages": CHAT, "tools": [TOOL]}], "tool-call", turns="all").problems
    assert [json.loads(one.gold) for one in problems] == [GOLD, []]


@pytest.mark.parametrize("gold", [GOLD, GOLD[0], [CALL], CHAT[2], json.dumps(GOLD)])
def test_gold_calls_in_each_form(load, gold):
    (one,) = load([{"question": "Light it.", "tools": [FUNCTION], "expected": gold}], "tool-call").problems
    assert (json.loads(one.gold), one.tools) == (GOLD, (TOOL,))


def test_the_layout_of_bfcl(load):
    function = FUNCTION | {"parameters": SCHEMA | {"type": "dict"}}
    (one,) = load([{"question": [CHAT[1:2]], "function": [function]}], "judge").problems
    assert (one.messages, one.tools) == ((CHAT[1],), (TOOL,))


def test_the_choice_of_tool_and_the_format_are_kept(load):
    fields = {
        "tool_choice": {"type": "function", "function": {"name": "set_lamp"}},
        "response_format": {"type": "json_object"},
    }
    (one,) = load([{"messages": CHAT, "tools": [TOOL], **fields}]).problems
    assert {"tool_choice": one.tool_choice, "response_format": one.response_format} == fields


def test_calls_without_ids_are_tied_to_their_results_in_order(load):
    calls = {"role": "assistant", "tool_calls": [{"function": GOLD[0]}] * 2}
    results = [{"role": "tool", "content": text} for text in "ab"]
    (one,) = load([{"messages": [CHAT[1], calls, *results, CHAT[4]], "tools": [TOOL]}]).problems
    ids = [call["id"] for call in one.messages[1]["tool_calls"]]
    assert [result["tool_call_id"] for result in one.messages[2:]] == ids
    assert len(set(ids)) == 2


def test_a_reply_may_have_a_column_of_its_own(load):
    (one,) = load([{"prompt": "Hi", "completion": "Hello"}]).problems
    assert [*one.messages, one.reference] == talk("Hi", "Hello")


BROKEN_CALL = CHAT[2] | {
    "tool_calls": [CALL | {"function": {"name": "set_lamp", "arguments": "{room: hall"}}]
}


@pytest.mark.parametrize(
    ("row", "scorer", "message"),
    [
        ({"messages": [CHAT[1], BROKEN_CALL]}, "agree", "message 2: the arguments.*no JSON"),
        ({"messages": [CHAT[1], *CHAT[3:]]}, "agree", "message 2: this result of a tool answers no call"),
        ({"messages": CHAT[:3], "tools": None}, "agree", "does not define the tools"),
        ({"messages": CHAT[:3]}, "exact", "--scorer tool-call"),
        ({"tools": [{"type": "web_search"}]}, "agree", "'tools'.*no function"),
        ({"tools": '[{"name": '}, "agree", "'tools'.*not valid JSON"),
        ({"tool_choice": "set_fan"}, "agree", "'tool_choice'"),
        ({"response_format": {"type": "object"}}, "agree", "'response_format'"),
        ({"messages": [CHAT[1:2], CHAT[1:2]]}, "agree", "2 rounds"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line(load, row, scorer, message):
    good = {"messages": CHAT, "tools": [TOOL]}
    with pytest.raises(ThinkledgerError, match=f"line 2.*{message}"):
        load([good, good | row], scorer)


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("data/red.png", "private.png"):
        (tmp_path / name).write_bytes(base64.b64decode(PNG))
    (tmp_path / "data/link.png").symlink_to(tmp_path / "private.png")
    (tmp_path / "data/up").symlink_to(tmp_path)
    (tmp_path / "data/keys.png").write_text("KEY=1")
    return tmp_path


def with_image(url):
    content = [{"type": "text", "text": "Which?"}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"messages": [{"role": "user", "content": content}]}, {"question": "Which?", "image": url}]


@pytest.mark.parametrize("row", [*with_image("red.png"), *with_image(IMAGE["image_url"]["url"])])
def test_an_image_is_sent_as_a_data_url(load, pictures, row):
    (one,) = load([row | {"answer": "red"}], "exact").problems
    assert one.messages == ({"role": "user", "content": [{"type": "text", "text": "Which?"}, IMAGE]},)


def test_a_question_with_an_image_still_gets_its_options(load, pictures):
    (one,) = load(
        [{"question": "Which?", "image": "red.png", "choices": ["red", "blue"], "answer": "A"}], "auto"
    ).problems
    assert one.messages[0]["content"][0]["text"] == "Which?\nA. red\nB. blue"


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("../private.png", "outside"),
        ("{}/private.png", "outside"),
        ("link.png", "outside"),
        ("up/private.png", "outside"),
        ("file://{}/private.png", "none is fetched"),
        ("https://example.org/red.png", "none is fetched"),
        ("blue.png", "is no file"),
        ("keys.png", "holds no PNG"),
        ("data:image/png;base64,a", "base64"),
    ],
)
def test_no_image_comes_from_outside_the_folder(load, pictures, url, message):
    for row in with_image(url.format(pictures)):
        with pytest.raises(ThinkledgerError, match=f"line 1.*{message}"):
            load([row], "judge")


@pytest.mark.parametrize("name", ["official.jsonl", "openllmetry.jsonl"])
def test_spans_give_the_requests_that_were_sent(load, name):
    first, second, *_ = load(SPANS / name, turns="all").problems
    assert turns([first, second]) == BOTH_TURNS
    assert first.group == second.group is not None
    assert load(SPANS / name).problems[0] == second


def test_spans_keep_images_and_formats_and_count_what_is_left_out(load):
    lines = [
        json.loads(line.replace("Which colour?", "In JSON?")) for line in (SPANS / "official.jsonl").open()
    ]
    dataset = load(lines, turns="all")
    assert (dataset.problems[2].messages[0]["content"][1], dataset.problems[2].response_format) == (
        IMAGE,
        {"type": "json_object"},
    )
    (warning,) = dataset.warnings
    assert "left out 1 record, the first on line 5, because the call ended in an error" in warning.message


def test_spans_may_be_one_document(load, tmp_path):
    resources = [json.loads(line)["resourceSpans"][0] for line in (SPANS / "openllmetry.jsonl").open()]
    (tmp_path / "spans.json").write_text(json.dumps({"resourceSpans": resources}, indent=1))
    assert turns(load(tmp_path / "spans.json", turns="all").problems) == BOTH_TURNS


def test_spans_of_one_conversation_are_one_group_across_traces(load):
    lines = [json.loads(line) for line in (SPANS / "openllmetry.jsonl").open()][:2]
    lines[1]["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"] = "f" * 32
    assert len({one.group for one in load(lines[::-1], turns="all").problems}) == 1


def test_a_log_without_content_says_so(load):
    with pytest.raises(ThinkledgerError, match=r"left out 3 records.*without its messages"):
        load(SPANS / "official_without_content.jsonl")


def observations(trace, session):
    """Inputs and outputs are as Langfuse's OpenAI integration writes them."""
    common = {trace: "t", session: "s", "type": "GENERATION", "level": "DEFAULT"}
    return [
        common
        | {
            "id": "a",
            "input": json.dumps({"tools": [TOOL], "messages": CHAT[:2]}),
            "output": json.dumps(CHAT[2]),
        },
        common
        | {
            "id": "b",
            "input": json.dumps({"tools": [TOOL], "messages": CHAT[:4]}),
            "output": json.dumps(CHAT[4]),
        },
        common | {"id": "c", "type": "SPAN", "input": "", "output": ""},
        common | {"id": "d", "input": "", "output": ""},
    ]


@pytest.mark.parametrize(
    "names", [("trace_id", "session_id"), ("traceId", "sessionId"), ("Trace Id", "Session Id")]
)
def test_langfuse_exports_as_json_lines_and_csv(load, tmp_path, names):
    rows = observations(*names)
    with (tmp_path / "export.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    for source in (rows, tmp_path / "export.csv"):
        dataset = load(source, turns="all")
        assert (turns(dataset.problems), {one.group for one in dataset.problems}) == (BOTH_TURNS, {"s"})
        assert "left out 1 record" in dataset.warnings[0].message


def test_langfuse_cells_are_read_without_their_padding(load):
    good, failed, *_ = observations("traceId", "sessionId")
    good |= {"type": "GENERATION ", "name": " support\xa0chat"}
    dataset = load([good, failed | {"level": "Error "}], turns="all")
    assert [(one.id, one.columns) for one in dataset.problems] == [("a", {"name": "support chat"})]
    assert "ended in an error" in dataset.warnings[0].message


def test_a_log_that_never_defines_its_tools_needs_a_file_of_them(load, tmp_path):
    with pytest.raises(ThinkledgerError, match=r"line 1.*does not define the tools.*--tools FILE"):
        load(SPANS / "openai_v2.jsonl")
    (tmp_path / "tools.json").write_text(json.dumps([TOOL]))
    dataset = load(SPANS / "openai_v2.jsonl", turns="all", tools=tmp_path / "tools.json")
    assert turns(dataset.problems) == BOTH_TURNS
    assert "line 4, because a message was logged without its content" in dataset.warnings[0].message


def test_requests_with_their_responses(load):
    def line(end, reason="stop"):
        response = {"choices": [{"message": CHAT[end], "finish_reason": reason}]}
        return {"request": {"model": "small", "messages": CHAT[:end], "tools": [TOOL]}, "response": response}

    dataset = load([line(2), line(4), line(4, "length")], turns="all")
    assert turns(dataset.problems) == BOTH_TURNS
    assert "cut off" in dataset.warnings[0].message
    assert "small (2 calls)" in dataset.notes[0]


def test_real_conversations(load, shared):
    file = shared / "data/traffic/airline_conversations.jsonl.gz"
    dataset = load(file, turns="all")
    assert (len(dataset.problems), len({one.group for one in dataset.problems}), dataset.warnings) == (
        1381,
        100,
        (),
    )
    assert sum("tool_calls" in one.reference for one in dataset.problems) == 621
    assert {len(one.tools) for one in dataset.problems} == {14}
    assert len(load(file).problems) == 100


@pytest.mark.parametrize("name", ["tools-dropped.jsonl", "tool-call-gold.jsonl"])
def test_published_layouts_of_tool_data(load, shared, name):
    first = load(shared / "cases/problems" / name, "tool-call").problems[0]
    assert (json.loads(first.gold), len(first.tools)) == (
        [{"name": "set_lamp", "arguments": {"room": "hall"}}],
        1,
    )
    with pytest.raises(ThinkledgerError, match="--scorer tool-call"):
        load(shared / "cases/problems" / name, "auto")
