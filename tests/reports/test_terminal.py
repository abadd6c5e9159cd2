import pytest

from thinkledger.reports.terminal import print_line, print_table, print_warnings
from thinkledger.schema.notices import Notice

HOSTILE = "[red]x[/red] :smile: \x1b]0;title\x07\x9b2J\r\u202e"


@pytest.mark.parametrize(
    "show",
    [
        print_line,
        lambda text: print_table([text], [[text]], text),
        lambda text: print_warnings([Notice("code", text)]),
    ],
)
def test_users_text_stays_text(show, capsys):
    show(HOSTILE)
    printed = "".join(capsys.readouterr())
    assert r"[red]x[/red] :smile: \x1b]0;title\x07\x9b2J\r\u202e" in printed
    assert not set(printed) & set("\x1b\x07\x9b\r\u202e")
