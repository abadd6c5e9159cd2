"""A table's rows as problems: the published layouts of the usual benchmarks, or a user's own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from thinkledger.grading.scorers.code_layouts import unnamed_call
from thinkledger.grading.scorers.literals import storable_row
from thinkledger.readers.cell_numbers import Numbers, WrittenAnswers
from thinkledger.readers.cell_values import CellError, identifier, plain_text
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.notes import note
from thinkledger.readers.options import Options, option_columns, read_options
from thinkledger.readers.paths import paths_hint
from thinkledger.readers.traffic.logged_call import parsed
from thinkledger.readers.traffic.openai_calls import reply_in
from thinkledger.runs.problems.chats import ChatReader, Message, given_turns, is_chat, last_question
from thinkledger.runs.problems.choices import with_options
from thinkledger.runs.problems.conversations import Conversations, Recording
from thinkledger.runs.problems.problem_columns import ends_with_reply, find_headers
from thinkledger.runs.problems.problem_golds import cell_text, read_golds, takes_alternatives
from thinkledger.runs.problems.tool_cells import read_response_format, read_tool_choice, structured
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem
from thinkledger.schema.scorer_table import ScorerKind
from thinkledger.schema.spellings import name_key
from thinkledger.schema.vocabulary import AnswerType

_ANSWER_TYPES: dict[str, AnswerType] = {"math": "math", "choice": "choice", "yesno": "yes-no", "text": "text"}
_SAYS_ALTERNATIVES = re.compile("ideal|accept|alias|answers", re.I)
_OF_CODE = ("test", "entry_point", "language")
"""The columns of a coding problem. The scorer finds them under these names, whatever their headings."""


class ProblemRows:
    """Reads the problems of one table. Its notes and warnings go to the table's `notices`."""

    def __init__(
        self,
        table: Table,
        wanted: Mapping[str, str],
        chats: ChatReader,
        scorer: ScorerKind,
        conversations: Conversations,
    ) -> None:
        self._top, self._table = table.peek()
        if not self._top:
            raise ThinkledgerError(f"{table.name} holds no problem. Give one a row, below the header.")
        first = dict(zip(table.columns, self._top[0][1], strict=True))
        self._headers = find_headers(table, wanted, first)
        self._wanted, self._chats, self._scorer, self._conversations = wanted, chats, scorer, conversations
        # Whether a chat's own replies are recordings to replay. If not, a chat that ends with the user's turn
        # is to be answered, and its replies are examples.
        self._replays = (
            scorer.needs_reference
            or conversations.turns == "all"
            or (scorer.scores_calls and "answer" not in self._headers)
        )
        self._has_lists_of_golds = any(isinstance(cell, list) for cell in self._first_cells("answer"))
        self._option_headers = (
            [] if "choices" in self._headers else option_columns(table.columns, self._headers.values())
        )
        self._lines: dict[str, int] = {}
        self._options: dict[str, Options] = {}
        self._images: dict[str, list[str]] = {}
        self._require_columns(first)

    def read(self, subjects: Sequence[str] | None) -> list[Problem]:
        problems = []
        for line, record in self._table.records():
            cells = {column: record[header] for column, header in self._headers.items()}
            is_wanted = subjects is None or cells.get("subject") in subjects
            if is_wanted and (problem := self._problem(line, record, cells)):
                problems.append(problem)
        problems += self._conversations.problems(self._lines)
        problems.sort(key=lambda problem: self._lines[problem.id])
        problems = with_options(problems, self._options, self._table, self._scorer)
        problems = self._with_plain_numbers(problems)
        self._note_alternatives(problems)
        return [self._with_images(problem) for problem in self._without_lone_group(problems)]

    def _first_cells(self, column: str) -> list[Any]:
        if column not in self._headers:
            return []
        return [cells[self._table.columns.index(self._headers[column])] for _, cells in self._top]

    def _require_columns(self, first: Mapping[str, Any]) -> None:
        prompt = self._headers.get("messages") or self._headers.get("question")
        is_recorded = prompt and (is_chat if self._replays else ends_with_reply)(first[prompt])
        has_answers = is_recorded or "answer" in self._headers
        if prompt is None:
            lacking, other = "question", ""
        elif self._scorer.needs_reference and not has_answers and "reply" not in self._headers:
            lacking, other = "reply", ", which this scorer compares with"
        elif (self._scorer.needs_gold or self._scorer.scores_calls) and not has_answers:
            lacking, other = "answer", ", or choose a --scorer that needs no gold"
        else:
            return
        raise ThinkledgerError(
            f"{self._table.name}: no column holds the {lacking}, of {', '.join(self._table.columns[:12])}."
            f" Name it with --map {lacking}=HEADER{other}. {paths_hint(self._table, self._top)}".rstrip()
        )

    @contextmanager
    def _reading(self, line: int, column: str) -> Iterator[None]:
        """Add the line and the column to any `CellError` that is raised inside."""
        try:
            yield
        except CellError as error:
            raise ThinkledgerError(
                f"{self._table.place(line, self._headers.get(column))}: {error}"
            ) from error

    def _problem(self, line: int, record: dict[str, Any], cells: Mapping[str, Any]) -> Problem | None:
        """The row's problem. None if the row is left out, or is a recording and so goes to the
        conversations.
        """
        problem_id = _text(cells.get("id")) or str(len(self._lines))
        if self._lines.setdefault(problem_id, line) != line:
            raise ThinkledgerError(
                f"{self._table.place(line, self._headers.get('id'))}: the id {problem_id!r} is used twice."
                " Give each problem its own, or name another column with --map id=HEADER."
            )
        if self._scorer.runs_reply or self._wanted.keys() & _OF_CODE:
            record |= {column: cells[column] for column in _OF_CODE if column in cells}
        prompt = "messages" if cells.get("messages") or "question" not in cells else "question"
        with self._reading(line, prompt):
            turns = self._turns(cells, prompt)
            messages = self._chats.chat(turns) if turns else ()
            question = last_question(messages) if messages else self._question(cells, record)
        with self._reading(line, "image"):
            images = [self._chats.image(one) for one in _listed(structured(cells.get("image")))]
        if not (messages or question or images):
            self._conversations.leave_out(line, "the question is empty")
            return None
        if question.casefold() in ("total", "grand total") and not (messages or images):
            self._conversations.leave_out(line, "it is a spreadsheet's row of totals")
            return None
        if images:
            self._images[problem_id] = images
        problem = Problem(
            id=problem_id,
            gold=None,
            question=question,
            answer_type=_ANSWER_TYPES.get(name_key(_text(cells.get("answer_type")))),
            level=_level(cells.get("level")),
            messages=messages,
            group=identifier(cells.get("group")),
            **self._request_fields(line, cells),
        )
        self._read_options(line, problem_id, record, cells)
        is_recorded = self._is_recorded(line, prompt, messages, cells)
        problem = replace(problem, columns=self._columns(record, prompt, problem, is_recorded))
        if is_recorded:
            self._add_recording(line, prompt, problem, turns)
            return None
        return self._with_golds(line, problem, cells)

    def _turns(self, cells: Mapping[str, Any], prompt: str) -> Any:
        """The row's chat, with what other columns add to it. None for a bare question."""
        reply = cells.get("reply") or cells.get("answer") if self._scorer.needs_reference else None
        if prompt == "question" and not is_chat(cells[prompt]):
            if not reply:
                return None
            turns = [{"role": "user", "content": self._question(cells, {})}]
        elif not (turns := given_turns(cells[prompt])):
            return cells[prompt] or None
        if cells.get("system") and not any(_has_role(turn, "system", "developer") for turn in turns):
            turns = [{"role": "system", "content": cells["system"]}, *turns]
        if reply and not _has_role(turns[-1], "assistant"):
            turns = [*turns, reply_in(parsed(reply))[0] or {"role": "assistant", "content": cell_text(reply)}]
        return turns

    def _question(self, cells: Mapping[str, Any], record: Mapping[str, Any]) -> str:
        cell = cells.get("question")
        if isinstance(cell, dict) or (
            isinstance(cell, list) and (cell[1:] or isinstance(_alone(cell), dict))
        ):
            raise CellError("the question is a list or an object. Give it as one text, or as chat messages.")
        question = "\n\n".join(filter(None, (_text(cells.get("context")), _text(cell))))
        # MBPP's tasks do not say what the function is called.
        if question and self._scorer.runs_reply and (example := unnamed_call(record, question)):
            return f"{question}\n\nThe code must pass this test:\n{example}"
        return question

    def _request_fields(self, line: int, cells: Mapping[str, Any]) -> dict[str, Any]:
        with self._reading(line, "tools"):
            tools = self._chats.tools(cells.get("tools"))
        with self._reading(line, "tool_choice"):
            tool_choice = read_tool_choice(cells.get("tool_choice"), tools)
        with self._reading(line, "response_format"):
            response_format = read_response_format(cells.get("response_format"))
        return {"tools": tools, "tool_choice": tool_choice, "response_format": response_format}

    def _is_recorded(
        self, line: int, prompt: str, messages: Sequence[Message], cells: Mapping[str, Any]
    ) -> bool:
        has_gold = not self._scorer.needs_reference and bool(cell_text(cells.get("answer")))
        is_answered = bool(messages) and messages[-1]["role"] == "assistant"
        with self._reading(line, prompt):
            if has_gold and is_answered:
                raise CellError(
                    "the chat ends with the assistant's turn. End it with the turn to be answered."
                )
            if has_gold and self._conversations.turns == "all":
                raise CellError("the row's gold is for its last turn alone. Leave out --turns all.")
        return is_answered or (self._replays and not has_gold)

    def _columns(
        self, record: Mapping[str, Any], prompt: str, problem: Problem, is_recorded: bool
    ) -> dict[str, Any]:
        """The row's cells to store, without large ones that the problem already holds and every turn would
        repeat.
        """
        held = ["tools"] if problem.tools else []
        if not isinstance(record.get(self._headers.get("image", "")), str):
            held.append("image")
        has_images = any(isinstance(message["content"], list) for message in problem.messages)
        is_read_by_user = self._scorer.runs_user_code and self._conversations.turns == "last"
        if has_images or (is_recorded and not is_read_by_user):
            held += [prompt, "reply", "system"]
        dropped = {self._headers.get(column) for column in held}
        return storable_row({header: cell for header, cell in record.items() if header not in dropped})

    def _add_recording(self, line: int, prompt: str, problem: Problem, turns: Any) -> None:
        weights = [turn.get("weight") for turn in turns or ()]
        skipped = [at for at, weight in enumerate(weights) if weight == 0]
        if images := self._images.pop(problem.id, None):
            problem = replace(problem, messages=self._chats.with_images(problem.messages, images))
        with self._reading(line, prompt):
            self._conversations.add(Recording(line, problem, skipped=skipped))

    def _with_golds(self, line: int, problem: Problem, cells: Mapping[str, Any]) -> Problem | None:
        cell = cells.get("answer")
        if cell is None and self._has_lists_of_golds:
            cell = []  # Some sets leave out the key where the list is empty.
        with self._reading(line, "answer"):
            if takes_alternatives(self._scorer) and _is_written_list(cell) and self._lists_alternatives():
                cell = structured(cell)
            golds = read_golds(cell, self._scorer)
        if takes_alternatives(self._scorer):
            with self._reading(line, "accepted"):
                further = cells.get("accepted")
                further = _listed(structured(further) if _is_written_list(further) else further)
                golds += read_golds(list(map(cell_text, further)), self._scorer)
            if not golds and self._scorer.needs_gold:
                self._conversations.leave_out(line, "the list of answers is empty")
                return None
        gold, *accepted = dict.fromkeys(golds) or [None]
        return replace(problem, gold=gold, accepted=tuple(filter(None, accepted)))

    def _lists_alternatives(self) -> bool:
        return bool(_SAYS_ALTERNATIVES.search(self._headers.get("answer", "")))

    def _note_alternatives(self, problems: Sequence[Problem]) -> None:
        if not any(problem.accepted for problem in problems):
            return
        message = f"{self._table.name}: where a problem lists several answers, any one of them is right."
        if self._lists_alternatives() or "accepted" in self._headers:
            self._table.notices.append(note(message))
        else:
            remedy = "If a reply must give the whole list, pass --scorer json."
            self._table.notices.append(Notice("ambiguous-value", f"{message} {remedy}"))

    def _read_options(
        self, line: int, problem_id: str, record: Mapping[str, Any], cells: Mapping[str, Any]
    ) -> None:
        with self._reading(line, "choices"):
            try:
                options = read_options(cells.get("choices") or [record[one] for one in self._option_headers])
            except CellError:
                if self._scorer.finds_answer:
                    raise
                return
        if options:
            place = self._table.place(line, self._headers.get("answer"))
            self._options[problem_id] = replace(options, place=place)

    def _with_plain_numbers(self, problems: Sequence[Problem]) -> list[Problem]:
        """Golds as a spreadsheet writes them, such as `2,5` and `(7)`, become plain numbers."""
        if not self._scorer.finds_answer:
            return list(problems)
        golds = [problem.gold for problem in problems]
        numbers = Numbers(golds if self._table.separator == ";" else (), self._table.separator)
        answers = WrittenAnswers(golds, numbers)
        found = []
        for problem in problems:
            with self._reading(self._lines[problem.id], "answer"):
                found.append(replace(problem, gold=problem.gold and answers.plain(problem.gold)))
        self._table.notices.extend(numbers.notices)
        return found

    def _without_lone_group(self, problems: list[Problem]) -> list[Problem]:
        """Drop a `group` that every row shares: it names the data set, as in ACPBench, and not a
        conversation.
        """
        is_vague = name_key(self._headers.get("group", "")) == "group" and "group" not in self._wanted
        if is_vague and len({problem.group for problem in problems}) == 1 and not problems[0].reference:
            return [replace(problem, group=None) for problem in problems]
        return problems

    def _with_images(self, problem: Problem) -> Problem:
        """Attach the row's images. This comes last, so that the question already has its options."""
        if problem.id not in self._images:
            return problem
        messages = problem.messages or ({"role": "user", "content": problem.question},)
        return replace(problem, messages=self._chats.with_images(messages, self._images[problem.id]))


def _has_role(turn: Any, *roles: str) -> bool:
    return isinstance(turn, dict) and turn.get("role") in roles


def _is_written_list(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(('["', "['"))


def _listed(cell: Any) -> list[Any]:
    return [one for one in (cell if isinstance(cell, list) else [cell]) if one not in (None, "")]


def _level(cell: Any) -> str | None:
    """The level as text, without the `.0` that a spreadsheet or pandas may add to a whole number."""
    text = plain_text(cell)
    return text and re.sub(r"(?<=\d)[.,]0+$", "", text)


def _alone(cell: Any) -> Any:
    return next(iter(cell), None) if isinstance(cell, list) and len(cell) <= 1 else cell


def _text(cell: Any) -> str:
    return cell_text(_alone(cell))
