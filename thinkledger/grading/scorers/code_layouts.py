"""A problem's tests, in the layouts of HumanEval and MBPP, and the code of a reply that they are run on."""

import ast
import builtins
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

from thinkledger.grading.scorers.fences import split_at_fences
from thinkledger.grading.scorers.literals import read_literal
from thinkledger.schema.spellings import name_key

_PYTHON = ("", "python", "python3", "py", "py3")
_CODE_BEGINS = re.compile(
    r"^([ \t]*)(?:def \w|async def \w|class \w|import \w|from [\w.]+ import|@\w|\w+ = )", re.M
)
_TAG = re.compile(
    r"^[ \t]*(?:<(?:answer|code|solution)>|\[PYTHON\])\n?|(?:</\w+>|\[/PYTHON\])[ \t]*$", re.M | re.I
)
# Programming languages are listed by name, since a column headed `language` may also name a human one.
_OTHER_LANGUAGE = re.compile(
    r"java(?:script)?|typescript|js|c(?:pp|\+\+|#|sharp)?|go(?:lang)?|rust|ruby|php|perl|kotlin|scala|swift"
    r"|bash|shell|lua|julia|r|haskell|sql",
    re.I,
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DOES_NOTHING = re.compile(r"""pass$|raise NotImpl|['"]""")
_MOST_PIECES = 200
_LONGEST_STATEMENT = 20
"""The most unindented lines in one statement, such as `else:` or the lines of a long string."""
# Python 3.11 can fail when two threads build syntax trees at once.
_PARSING = Lock()

# Python would print its remarks on a reply's style, such as an odd escape in a string.
warnings.filterwarnings("ignore", module="<code under test>")


class Tests(NamedTuple):
    source: str
    entry_point: str | None
    prompt: str
    """HumanEval's code prompt: imports, helpers, and a signature to continue.

    Empty if the prompt is prose.
    """
    language: str
    """The tests' programming language. Empty for Python."""

    @property
    def wanted(self) -> set[str]:
        """The names that a reply must define."""
        nodes = list(ast.walk(parsed(self.source) or ast.Module([], [])))
        names = [one for one in nodes if isinstance(one, ast.Name)]
        own = {one.id for one in names if not isinstance(one.ctx, ast.Load)}
        own |= {one.name for one in nodes if isinstance(one, _DEFINITIONS)}
        own |= {one.arg for one in nodes if isinstance(one, ast.arg)}
        own |= {one.asname or one.name for one in nodes if isinstance(one, ast.alias)}
        imported = [
            one.names for one in nodes if isinstance(one, ast.ImportFrom) and one.module == "solution"
        ]
        used = {one.id for one in names} - own | {alias.name for aliases in imported for alias in aliases}
        return used - set(dir(builtins)) or used


class Code(NamedTuple):
    helpers: list[str]
    """Imports and definitions from the prompt and the reply's other blocks. Any of them may fail."""
    solution: str


def find_tests(columns: Mapping[str, Any]) -> Tests | None:
    cells = {name_key(heading): cell for heading, cell in columns.items() if cell}

    def text(*headings: str) -> str:
        return next((_lines(cells[key]) for key in map(name_key, headings) if key in cells), "")

    tests, prompt = text("test_list", "test", "tests"), text("prompt")
    if not tests.strip():
        return None
    # A prompt is code if it is Python as it stands, or once its last function is given a body.
    tree = parsed(prompt) or parsed(f"{prompt.rstrip()} pass")
    defined = [one.name for one in tree.body if isinstance(one, _DEFINITIONS)] if tree else []
    entry_point = text("entry_point").strip() or next(reversed(defined), None)
    if entry_point and re.search(r"^def check\(", tests, re.M) and not re.search(r"^\s*check\(", tests, re.M):
        tests += f"\ncheck({entry_point})"
    source = "\n".join(filter(None, (text("test_imports"), text("test_setup_code"), tests)))
    language = text("language", "lang", "programming_language").strip()
    return Tests(
        source,
        entry_point,
        prompt if defined else "",
        language if _OTHER_LANGUAGE.fullmatch(language) else "",
    )


def unnamed_call(columns: Mapping[str, Any], question: str) -> str | None:
    """The first assert, if the question does not name the function that the tests call. Otherwise None."""
    tests = find_tests(columns)
    first = tests and not tests.entry_point and re.search(r"^assert\b.*\(.*", tests.source, re.M)
    if not (tests and first):
        return None
    # A name that is also a word, such as `add`, must be written as a name.
    spellings = (
        rf"\b{name}[(`]|(?:named|called|function) {name}\b" if name.isalpha() else name
        for name in tests.wanted
    )
    return None if any(re.search(spelling, question) for spelling in spellings) else first[0]


def find_code(reply: str, tests: Tests) -> Code | None:
    """The reply's code, whose solution is the last Python block that really defines what is tested.

    A block that was cut off counts only where no whole one does. Without any such block, the reply is taken
    for a function's body.
    """
    pieces = split_at_fences(_TAG.sub("", reply.replace("\r\n", "\n")))
    fenced = [one for one in pieces if one.language in _PYTHON and one.text.strip()]
    blocks = [textwrap.dedent(one.text) for one in sorted(fenced, key=lambda one: one.is_closed)]
    wanted = {tests.entry_point} if tests.entry_point else tests.wanted
    unfenced = (code for one in pieces if one.language is None for code in _unfenced(one.text))
    for sources in (blocks, unfenced):
        trees = {source: tree for source in sources if (tree := parsed(source))}
        if solutions := [source for source, tree in trees.items() if _solves(tree, wanted)]:
            others = [one for source, tree in trees.items() if source != solutions[-1] for one in tree.body]
            helpers = [ast.unparse(one) for one in others if _is_helper(one, wanted)]
            return Code([tests.prompt, *helpers], solutions[-1])
    code = fenced[0].text if fenced and not reply.startswith((" ", "\t")) else pieces[0].text
    if not fenced and not re.search(r"\b(?:return|yield|def|lambda)\b", code):
        return None
    return Code([], _completed(tests.prompt, code) if tests.prompt else code)


def parsed(source: str) -> ast.Module | None:
    try:
        with _PARSING:
            return ast.parse(source, "<code under test>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _lines(cell: Any) -> str:
    listed = read_literal(cell) if isinstance(cell, str) and cell.lstrip().startswith("[") else cell
    return "\n".join(map(str, listed)) if isinstance(listed, list | tuple) else str(cell)


def _solves(tree: ast.Module, wanted: set[str]) -> bool:
    """Whether the code really defines a wanted name.

    A sketch does not, since it leaves a `...` or does nothing. Nor does a body with an inner function.
    """
    if any(isinstance(one, ast.Return) for one in tree.body):
        return False
    for statement in tree.body:
        if isinstance(statement, _DEFINITIONS) and statement.name in wanted:
            steps = [one for one in ast.walk(statement) if isinstance(one, ast.stmt)]
            texts = [ast.unparse(one) for one in steps if not isinstance(one, _DEFINITIONS)]
            if "..." not in texts and not all(map(_DOES_NOTHING.match, texts)):
                return True
        elif isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) in wanted:
            return not isinstance(statement.value, ast.Call)
    return False


def _is_helper(statement: ast.stmt, wanted: set[str]) -> bool:
    """Whether a solution may need this statement from another block.

    Demos are left out: they may hang or exit.
    """
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return not any(isinstance(one, ast.Name) and one.id in wanted for one in ast.walk(statement))
    return isinstance(statement, (*_DEFINITIONS, ast.Import, ast.ImportFrom))


def _unfenced(prose: str) -> Iterator[str]:
    """Each stretch of Python, without the lines of prose that happen to be Python too, such as `Usage`."""
    for _ in range(_MOST_PIECES):
        if not (begins := _CODE_BEGINS.search(prose)):
            return
        indent, rest = begins[1], prose[begins.start() :]
        code = _while_python(rest.replace(f"\n{indent}", "\n").removeprefix(indent))
        prose = "\n".join(rest.split("\n")[code.count("\n") + 1 :])
        if tree := parsed(code):
            tree.body = [one for one in tree.body if not _may_be_prose(one)]
            yield ast.unparse(tree)


def _may_be_prose(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call)
    return isinstance(statement, ast.AnnAssign) and statement.value is None


def _while_python(text: str) -> str:
    """The longest prefix that parses as Python. It ends only before a line that is not indented."""
    longest, n_failed = "", 0
    for end in islice(re.finditer(r"\n(?=\S)|\Z", text), _MOST_PIECES):
        if parsed(text[: end.start()]):
            longest, n_failed = text[: end.start()], 0
        elif (n_failed := n_failed + 1) > _LONGEST_STATEMENT:
            break
    return longest


def _completed(prompt: str, body: str) -> str:
    """The prompt with `body` appended and indented to fit.

    The body may come indented differently, not at all, or in all but its first line.
    """
    prompt, body = prompt.rstrip(), body.strip("\n")
    indent = (re.findall(r":\n+([ \t]+)", prompt[prompt.rfind("def ") :]) or ["    "])[0]
    if not body.startswith((" ", "\t")):
        if whole := _while_python(body):
            return f"{prompt}\n{textwrap.indent(whole, indent)}"
        body = f"    {body}"
    own, *after = re.split(r"\n(?=[^\s#])", body, maxsplit=1)
    return f"{prompt}\n{textwrap.indent(textwrap.dedent(own), indent)}\n{_while_python(''.join(after))}"
