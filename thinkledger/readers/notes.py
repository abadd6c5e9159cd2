"""Notes say how a file was read. They travel with the warnings, and are shown apart from them."""

from collections.abc import Iterable

from thinkledger.schema.notices import Notice

_NO_CODE = ""


def note(message: str) -> Notice:
    return Notice(_NO_CODE, message)


def notes_and_warnings(notices: Iterable[Notice]) -> tuple[list[str], list[Notice]]:
    """Split notices into the notes' messages and the warnings, without repeats."""
    distinct = list(dict.fromkeys(notices))
    notes = [one.message for one in distinct if one.code == _NO_CODE]
    return notes, [one for one in distinct if one.code != _NO_CODE]
