"""Which heading of a file of problems stands for which of our columns."""

from collections.abc import Mapping
from typing import Any

from thinkledger.readers.formats.grid import Table
from thinkledger.readers.synonyms import GOLD_HEADINGS, GROUP_HEADINGS, QUESTION_HEADINGS
from thinkledger.runs.problems.chats import given_turns, is_chat
from thinkledger.schema.errors import unknown_name
from thinkledger.schema.spellings import name_key

# Our name → the other headings that mean it, best first.
_SYNONYMS = {
    "question": f"{QUESTION_HEADINGS} text",
    "messages": "conversation",
    "answer": f"{GOLD_HEADINGS} answers",
    "accepted": "accepted_answers aliases",
    "reply": "response completion output",
    "id": "question_id task_id",
    "group": GROUP_HEADINGS,
    "context": "passage",
    "system": "system_prompt",
    "image": "images image_path image_url image_file",
    "tools": "functions function",
    "tool_choice": "",
    "response_format": "",
    "choices": "options",
    "level": "difficulty",
    "subject": "",
    "answer_type": "",
    "test": "tests test_list testcases test_cases test_code",
    "entry_point": "",
    "language": "",
}
_BEFORE_OUR_NAME = {"answer": "gold final_answer", "id": "problem_id"}
COLUMNS = {
    column: [name_key(one) for one in f"{_BEFORE_OUR_NAME.get(column, '')} {column} {others}".split()]
    for column, others in _SYNONYMS.items()
}


def our_name(column: str) -> str:
    """Our name for a column, from any spelling of it that `--map` accepts."""
    for name, keys in COLUMNS.items():
        if name_key(column) in keys:
            return name
    raise unknown_name("column of a problem file", column, COLUMNS, "Write --map COLUMN=HEADER.")


def find_headers(table: Table, wanted: Mapping[str, str], first: Mapping[str, Any]) -> dict[str, str]:
    """A map from our column names to the table's headings. `wanted` holds those that the user named, and
    `first` is the table's first row.
    """
    present = {name_key(header): header for header in table.columns}
    chosen = {}
    for column, header in wanted.items():
        if name_key(header) not in present:
            raise unknown_name(f"column of {table.name}", header, table.columns)
        chosen[column] = header if header in table.columns else present[name_key(header)]
    for column, keys in COLUMNS.items():
        if free := [present[key] for key in keys if key in present and present[key] not in chosen.values()]:
            chosen.setdefault(column, free[0])
    if "question" in chosen and "messages" in chosen and "messages" not in wanted:
        chat = first[chosen["messages"]]
        # Training sets have the worked solution as a chat beside the question.
        if "question" in wanted or not is_chat(chat) or (ends_with_reply(chat) and "tools" not in chosen):
            del chosen["messages"]
    return chosen


def ends_with_reply(cell: Any) -> bool:
    last = given_turns(cell)[-1] if is_chat(cell) else None
    return isinstance(last, dict) and last.get("role") == "assistant"
