"""Problems from a file: a table of questions or chats, or a log of the calls that a model answered."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from thinkledger.readers.input_files import STANDARD_INPUT
from thinkledger.readers.paths import with_paths
from thinkledger.readers.table_reader import RowSource, open_table
from thinkledger.readers.traffic import CallLog, find_call_log
from thinkledger.runs.problems.chats import ChatReader
from thinkledger.runs.problems.conversations import Conversations, Turns
from thinkledger.runs.problems.problem_columns import COLUMNS, our_name
from thinkledger.runs.problems.problem_rows import ProblemRows
from thinkledger.runs.problems.tool_cells import read_tools_file
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.notices import Notice
from thinkledger.schema.run_records import Problem
from thinkledger.schema.scorer_table import DEFAULT_SCORER, SCORERS, ScorerKind
from thinkledger.schema.spellings import name_key


def read_problems(
    source: RowSource,
    mapping: Mapping[str, str],
    subjects: Sequence[str] | None = None,
    scorer: ScorerKind = SCORERS[DEFAULT_SCORER],
    turns: Turns = "last",
    tools: Path | None = None,
) -> tuple[list[Problem], list[Notice]]:
    """Every problem of the file, or those of some `subjects`. Without ids they are numbered from 0."""
    wanted = {our_name(column): header for column, header in mapping.items()}
    known = {*(key for keys in COLUMNS.values() for key in keys), *map(name_key, wanted.values())}
    chats = ChatReader(_folder_of(source), read_tools_file(tools) if tools else ())
    with open_table(source, lambda cell: name_key(cell) in known) as table:
        found = table if wanted.keys() & {"question", "messages"} else find_call_log(table)
        conversations = Conversations(table, chats, scorer, turns)
        if not isinstance(found, CallLog):
            rows = ProblemRows(with_paths(found, mapping.values()), wanted, chats, scorer, conversations)
            problems = rows.read(subjects)
        elif wanted:
            raise ThinkledgerError(f"{table.name} holds {found.format}, which need no --map. Leave it out.")
        else:
            problems = conversations.read_log(found)
    left_out = conversations.left_out_warnings()
    if not problems:
        reasons = " ".join(warning.message for warning in left_out)
        raise ThinkledgerError(f"{table.name} holds no problem. {reasons or 'Check the file.'}")
    return problems, [*table.notices, *left_out]


def _folder_of(source: RowSource) -> Path | None:
    """The folder that the source's images may be in, if any. For rows from a program, it is the working
    directory.
    """
    if not isinstance(source, str | os.PathLike):
        return Path.cwd()
    path = Path(source).expanduser()
    return path.parent if os.fspath(source) != STANDARD_INPUT and path.is_file() else None
