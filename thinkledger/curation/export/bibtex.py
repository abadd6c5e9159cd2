"""Sources as BibTeX entries. A field is written only where the ledger records it."""

import re
from collections.abc import Iterable

from thinkledger.curation.export.escaping import latex_text
from thinkledger.schema.catalog_records import Source

_ARXIV = re.compile(r"https?://arxiv\.org/abs/(\d{4}\.\d{4,5})")
_ORGANISATION = re.compile(r"\{([^{}]*)\}")


def bibtex(sources: Iterable[Source]) -> str:
    """The sources as BibTeX. An entry's key is its source's id, with hyphens for characters that a key cannot
    hold.
    """
    entries: dict[str, str] = {}
    for source in sources:
        key = re.sub(r"[^A-Za-z0-9.:/_-]", "-", source.id)
        while key in entries:
            key += "-"
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in _fields(source).items())
        entries[key] = f"@misc{{{key},\n{lines}}}\n"
    return "\n".join(entries.values())


def _fields(source: Source) -> dict[str, str]:
    fields = {}
    if source.authors:
        fields["author"] = " and ".join(map(_author, source.authors.split(" and ")))
    else:
        fields["key"] = _text(source.id)  # BibTeX sorts by this where there is no author.
    if source.title:
        fields["title"] = f"{{{_text(source.title)}}}"  # The braces keep its capitals.
    if source.year:
        fields["year"] = str(source.year)
    if source.url:
        fields["url"] = re.sub(r"[\s{}\\]", lambda found: f"%{ord(found[0]):02X}", source.url)
        if paper := _ARXIV.match(source.url):
            fields |= {"eprint": paper[1], "archiveprefix": "arXiv"}
    if source.credit:
        # A style prints `note`, which would repeat the authors. It leaves `annote` out.
        fields["annote" if source.authors else "note"] = _text(source.credit)
    return fields


def _author(name: str) -> str:
    organisation = _ORGANISATION.fullmatch(name)
    return f"{{{_text(organisation[1])}}}" if organisation else _text(name)


def _text(words: str) -> str:
    """Escape text for BibTeX. Braces are written as commands, because BibTeX counts even escaped ones."""
    return latex_text(words).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
