"""Handling the differences between chat templates, whether they are applied here or by a server."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from thinkledger.engines.interface import Message
from thinkledger.schema.errors import ThinkledgerError

TEMPLATE_OPTION = "chat_template_kwargs"
"""The engine option that holds a template's own variables, such as Qwen3's `enable_thinking`."""

TEMPLATE_DATE = date(2024, 7, 26)
"""Some templates print today's date. A fixed one lets a sweep go on tomorrow with the same prompts."""

SWITCH_ON = (
    f"Most templates switch thinking on with --engine-option '{TEMPLATE_OPTION}="
    """{"enable_thinking": true}'; some call it "thinking"."""
)

TEMPLATE_SAMPLE: tuple[Message, ...] = (
    {"role": "system", "content": "system"},
    {"role": "user", "content": "user"},
)
"""A sample conversation, whose rendering tells one template from another."""

_SYSTEM_MARK = "Jx4"
SYSTEM_SAMPLE = ({"role": "system", "content": _SYSTEM_MARK}, TEMPLATE_SAMPLE[1])

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE_FORMATS = {
    "%Y-%m-%d": r"\d{4}-\d\d-\d\d",
    "%d %b %Y": rf"\d\d? {_MONTH} \d{{4}}",
    "%d %B %Y": rf"\d\d? {_MONTH}[a-z]+ \d{{4}}",
    "%b %d %Y": rf"{_MONTH} \d\d? \d{{4}}",
    "%B %d, %Y": rf"{_MONTH}[a-z]* \d\d?, \d{{4}}",
}
_DATE = re.compile("|".join(f"({pattern})" for pattern in _DATE_FORMATS.values()))
_SAYS_TODAY = re.compile(r"(?:current date|today)\D{0,20}$", re.IGNORECASE)
# transformers' own tag, which marks the model's words and prints nothing.
_GENERATION, _END_GENERATION = (
    re.compile(rf"(\{{%-?\s*){tag}(\s*-?%\}})") for tag in ("generation", "endgeneration")
)
_TODAY = re.compile(r"""strftime_now\(\s*(["'].*?["'])\s*\)""")


class TemplateRefusal(ThinkledgerError):
    """The chat template does not take these messages."""


class PromptRefused(ThinkledgerError):
    """A server's filter would not take this one prompt. The message is the server's own."""


def with_fixed_date(template: str) -> str:
    """The template with each `strftime_now(...)` call replaced by `TEMPLATE_DATE` in that format.

    The text is edited because transformers cannot pass a function into a template.
    """
    return _TODAY.sub(lambda call: TEMPLATE_DATE.strftime(call[1]), template)


def without_dates(rendered: str) -> str:
    return _DATE.sub("", rendered)


def with_fixed_today(rendered: str, messages: Sequence[Message]) -> str:
    """Replace today's date with `TEMPLATE_DATE` in a prompt that a server rendered. Dates in
    messages stay.
    """
    for found in _DATE.finditer(rendered):
        label = _SAYS_TODAY.search(rendered, max(found.start() - 40, 0), found.start())
        if label and not any(label[0] + found[0] in str(message["content"]) for message in messages):
            return rendered[: found.start()] + _fixed_like(found) + rendered[found.end() :]
    return rendered


def _fixed_like(found: re.Match[str]) -> str:
    return TEMPLATE_DATE.strftime(list(_DATE_FORMATS)[(found.lastindex or 1) - 1])


def ends_with_own_turn(messages: Sequence[Message]) -> bool:
    return bool(messages[-1]["role"] == "assistant")


def render_closed(template: str, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
    """Render the messages locally, with the model's last turn closed.

    This is for a server that shows its template, but would leave that turn open to be continued.
    """
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    try:
        compiled = environment.from_string(
            _GENERATION.sub(r"\1if true\2", _END_GENERATION.sub(r"\1endif\2", template))
        )
        return compiled.render(
            messages=messages, add_generation_prompt=False, strftime_now=TEMPLATE_DATE.strftime, **variables
        )
    except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise TemplateRefusal(f"The server's chat template fails: {error}") from error


def has_system_role(render_text: Callable[[Sequence[Message]], str]) -> bool:
    """Whether the template renders a system message. Others either refuse it or silently drop it."""
    try:
        return _SYSTEM_MARK in render_text(SYSTEM_SAMPLE)
    except TemplateRefusal:
        return False


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    if len(messages) < 2 or messages[0]["role"] != "system":
        return list(messages)
    system, user, *rest = messages
    contents = (system["content"], user["content"])
    if all(isinstance(content, str) for content in contents):
        return [{**user, "content": "\n\n".join(contents)}, *rest]
    return [{**user, "content": content_parts(system) + content_parts(user)}, *rest]


def content_parts(message: Message) -> list[dict[str, Any]]:
    """A message's content as a list of typed parts. It may come as text, or be missing beside tool calls."""
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
