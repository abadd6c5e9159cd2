"""Recorded conversations: which turns become problems, which belong together, and which a limit takes."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from thinkledger.readers.cell_values import CellError, identifier
from thinkledger.readers.formats.grid import Table
from thinkledger.readers.notes import note
from thinkledger.readers.traffic import CallLog, LoggedCall
from thinkledger.runs.problems.chats import ChatReader, given_turns, last_question, text_of
from thinkledger.runs.problems.problem_golds import gold_of_reply
from thinkledger.runs.problems.tool_cells import read_response_format, read_tool_choice
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem
from thinkledger.schema.scorer_table import ScorerKind
from thinkledger.schema.spellings import content_hash
from thinkledger.schema.wording import counted, some_names

Turns = Literal["last", "all"]

_LONGEST_QUESTION = 1_000
"""A turn that follows a tool's result keeps this many characters of the question. Many such turns repeat one
question of the user's.
"""
_NO_TOOLS = "the reply calls a tool, and the record does not define the tools"
_UNREADABLE = "the request cannot be sent again"


@dataclass
class Recording:
    """One record of a log. The problem's `messages` include the replies, and its `group` is the one that the
    record states.
    """

    line: int
    problem: Problem
    trace: str | None = None
    skipped: Sequence[int] = ()
    """The positions of replies that are only context, such as those of weight 0 in a fine-tuning file."""
    earlier: "Recording | None" = None
    """The record that this one carries on from."""
    is_continued: bool = False


class Conversations:
    """Collects the recordings of one file, and counts the records that are left out of it."""

    def __init__(self, table: Table, chats: ChatReader, scorer: ScorerKind, turns: Turns) -> None:
        self.turns = turns
        self._table, self._chats, self._scorer = table, chats, scorer
        self._recordings: list[Recording] = []
        self._left_out: dict[str, list[int]] = defaultdict(list)
        self._details: dict[str, str] = {}

    def leave_out(self, line: int, reason: str, detail: str = "") -> None:
        self._left_out[reason].append(line)
        self._details.setdefault(reason, detail)

    def left_out_warnings(self) -> list[Notice]:
        return [
            Notice(
                "left-out",
                f"{self._table.name}: left out {counted(len(lines), 'record')}, the first on"
                f" {self._table.row_word} {lines[0]}, because {reason}. {self._details[reason]}".rstrip(),
            )
            for reason, lines in self._left_out.items()
        ]

    def add(self, recording: Recording) -> None:
        """Add a recording, without what follows its last reply, such as the user's goodbye."""
        whole = recording.problem
        replies = [at for at in _replies(whole.messages) if at not in recording.skipped]
        if not replies:
            self.leave_out(recording.line, "it has no reply of the assistant's")
            return
        if whole.messages[replies[-1]].get("tool_calls") and not whole.tools:
            raise CellError(f"{_NO_TOOLS}. Add them as `tools`, or pass --tools FILE.")
        recording.problem = replace(whole, messages=whole.messages[: replies[-1] + 1])
        self._recordings.append(recording)

    def read_log(self, log: CallLog) -> list[Problem]:
        """The problems in a log of calls. A faulty record is left out, since nobody can mend a tracing tool's
        log.
        """
        lines: dict[str, int] = {}
        n_others = 0
        for number, (line, call) in enumerate(log.calls):
            call_id = identifier(call.id) or str(number)
            if not call.is_chat:
                n_others += 1
            elif call.fault:
                self.leave_out(line, call.fault)
            elif call_id in lines:
                self.leave_out(line, "an earlier record has the same id")
            else:
                lines[call_id] = line
                self._add_call(line, call_id, call)
        if _NO_TOOLS in self._left_out and not any(one.problem.tools for one in self._recordings):
            raise ThinkledgerError(
                f"{self._table.place(self._left_out[_NO_TOOLS][0])}: {_NO_TOOLS}, nor does any other. Without"
                " them no model could reply as recorded. Pass --tools FILE with their definitions."
            )
        self._note(f"read as {log.format}{self._recorded_settings()}.")
        if n_others:
            self._note(
                f"passed over {counted(n_others, 'record')} of other things than calls to a chat model."
            )
        return self.problems(lines, is_call_log=True)

    def _add_call(self, line: int, call_id: str, call: LoggedCall) -> None:
        request = call.request
        try:
            turns = given_turns(request.get("messages"))
            messages = self._chats.chat([*turns, call.reply] if turns else request.get("messages"))
            tools = self._chats.tools(request.get("tools") or request.get("functions"))
            problem = Problem(
                call_id,
                None,
                messages=messages,
                tools=tools,
                tool_choice=read_tool_choice(request.get("tool_choice"), tools),
                response_format=read_response_format(request.get("response_format")),
                group=identifier(call.conversation),
                columns={name: cell for name, cell in call.columns.items() if cell not in (None, "")},
            )
        except CellError as error:
            self.leave_out(line, _UNREADABLE, f"There, {error}")
            return
        if messages[-1].get("tool_calls") and not tools:
            self.leave_out(line, _NO_TOOLS)
        else:
            # Skip the replies in the call's history:
            # they have records of their own, or were never the model's.
            history = _replies(messages)[:-1]
            self.add(Recording(line, problem, identifier(call.trace), history))

    def _recorded_settings(self) -> str:
        columns = (one.problem.columns for one in self._recordings)
        settings = Counter(
            "@".join(str(one[name]) for name in ("recorded_model", "recorded_effort") if name in one)
            for one in columns
            if "recorded_model" in one
        )
        names = [f"{setting} ({counted(count, 'call')})" for setting, count in settings.most_common()]
        return f" of {some_names(names)}" if names else ""

    def problems(self, lines: dict[str, int], is_call_log: bool = False) -> list[Problem]:
        """The turns to be answered again. The line of each is added to `lines`, under its id."""
        _link(self._recordings)
        found: list[Problem] = []
        n_turns = 0
        for recording, group in zip(self._recordings, _groups(self._recordings), strict=True):
            positions = _own_replies(recording)
            n_turns += len(positions)
            if self.turns == "last":
                positions = [] if is_call_log and recording.is_continued else positions[-1:]
            for turn in _turns(replace(recording.problem, group=group), positions):
                if lines.setdefault(turn.id, recording.line) != recording.line:
                    place = self._table.place(recording.line)
                    raise ThinkledgerError(
                        f"{place}: a turn's id, {turn.id!r}, is another row's. Change one."
                    )
                if reason := _fault_of(turn):
                    self.leave_out(recording.line, reason)
                else:
                    found.append(self._with_gold(turn, recording.line))
        if found:
            n_groups = len({one.group or one.id for one in found})
            more = (
                f" --turns all takes all {n_turns:,} turns."
                if self.turns == "last" and n_turns > len(found)
                else ""
            )
            self._note(
                f"the problems are {counted(len(found), 'turn')} of {counted(n_groups, 'conversation')}."
                f" The recorded reply to each is not sent.{more}"
            )
        return found

    def _with_gold(self, turn: Problem, line: int) -> Problem:
        try:
            return replace(turn, gold=gold_of_reply(turn.reference or {}, self._scorer))
        except CellError as error:
            raise ThinkledgerError(f"{self._table.place(line)}: {error}") from error

    def _note(self, message: str) -> None:
        self._table.notices.append(note(f"{self._table.name}: {message}"))


def _replies(messages: Sequence[Mapping[str, Any]]) -> list[int]:
    return [at for at, message in enumerate(messages) if message["role"] == "assistant"]


def _fault_of(turn: Problem) -> str | None:
    if not any(message["role"] == "user" for message in turn.messages):
        return "the assistant speaks before the user"
    reply = turn.reference or {}
    return None if reply.get("tool_calls") or text_of(reply).strip() else "the recorded reply is empty"


def _link(recordings: Sequence[Recording]) -> None:
    """Link each record to the earlier one that it continues, since many logs do not name their conversations.

    A record is continued at most once, so conversations that merely begin alike stay apart.
    """
    waiting: dict[tuple[object, ...], deque[Recording]] = defaultdict(deque)
    for one in sorted(recordings, key=lambda one: len(one.problem.messages)):
        *before, own = _requests(one.problem.messages)
        keys = (
            (one.problem.group, trace, request) for request in reversed(before) for trace in (one.trace, None)
        )
        for candidates in filter(None, map(waiting.get, keys)):
            while candidates and candidates[0].is_continued:
                candidates.popleft()
            if candidates:
                one.earlier = candidates.popleft()
                one.earlier.is_continued = True
                break
        for trace in {one.trace, None}:
            waiting[one.problem.group, trace, own].append(one)


def _requests(messages: Sequence[Mapping[str, Any]]) -> Iterator[int]:
    """For each reply, a hash of what was said before it. System prompts are left out: many hold the time."""
    said = 0
    for message in messages:
        if message["role"] == "assistant":
            yield said
        if message["role"] not in ("system", "developer"):
            said = hash((said, message["role"], text_of(message)))


def _groups(recordings: Sequence[Recording]) -> list[str | None]:
    """Each record's conversation id: the stated one, or else one that it shares with all the records that a
    trace or `_link` joins it to. None for a single turn that stands alone.
    """
    joined: dict[str, str] = {}

    def first(name: str) -> str:
        while (other := joined.get(name, name)) != name:
            joined[name] = joined.get(other, other)
            name = other
        return name

    def own(one: Recording) -> str:
        return one.problem.group or one.trace or one.problem.id

    for one in recordings:
        if one.earlier and not one.problem.group:
            joined[first(own(one))] = first(own(one.earlier))

    def is_alone(one: Recording) -> bool:
        return (
            not (one.problem.group or one.trace or one.is_continued)
            and len(_replies(one.problem.messages)) == 1
        )

    return [None if is_alone(one) else first(own(one)) for one in recordings]


def _own_replies(recording: Recording) -> list[int]:
    """The positions of the record's new replies: those that are not in the earlier record that it
    continues.
    """
    n_known = len(_replies(recording.earlier.problem.messages)) if recording.earlier else 0
    return [at for at in _replies(recording.problem.messages)[n_known:] if at not in recording.skipped]


def _turns(whole: Problem, positions: Sequence[int]) -> Iterator[Problem]:
    """A problem for the reply at each position. The last has the record's id, and earlier ones `ID/1`,
    `ID/2`.
    """
    numbers = {at: number for number, at in enumerate(_replies(whole.messages), start=1)}
    for at in positions:
        messages = whole.messages[:at]
        question = last_question(messages)
        if messages and messages[-1]["role"] == "tool":
            question = question[:_LONGEST_QUESTION]
        turn_id = whole.id if at == len(whole.messages) - 1 else f"{whole.id}/{numbers[at]}"
        yield replace(whole, id=turn_id, question=question, messages=messages, reference=whole.messages[at])


def drawn_across_groups(problems: Sequence[Problem], limit: int) -> list[Problem]:
    """A fixed draw that spreads over the conversations. A larger limit only adds to a smaller one.

    Each conversation's turns are shuffled and spaced evenly along one line, from a random start. So every
    turn is equally likely to be drawn, whether its conversation is short or long.
    """
    sizes = Counter(one.group or one.id for one in problems)
    n_placed: Counter[str] = Counter()
    places = {}
    for one in sorted(problems, key=lambda one: content_hash(one.id)):
        group = one.group or one.id
        start = int(content_hash(["start", group])[:8], 16) / 16**8
        places[one.id] = (n_placed[group] + start) / sizes[group]
        n_placed[group] += 1
    chosen = set(sorted(places, key=places.__getitem__)[:limit])
    return [one for one in problems if one.id in chosen]
