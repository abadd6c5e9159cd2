"""Writing a text file whole or not at all."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from thinkledger.ledger.connection import Ledger
from thinkledger.schema.errors import ThinkledgerError


@contextmanager
def output_stream(path: str | os.PathLike[str], ledger: Ledger) -> Iterator[TextIO]:
    """UTF-8, gzipped for a name in .gz; `-` is standard output. A failure leaves an older file whole."""
    if path == "-":
        yield sys.stdout
        return
    file = Path(path)
    if file.exists() and file.samefile(ledger.path):
        raise ThinkledgerError(f"{path} is the ledger itself. Name another file.")
    if not file.parent.is_dir():
        raise ThinkledgerError(
            f"{path}: the folder {file.parent} does not exist. Make it, or name another file."
        )
    # A pipe or a device cannot be replaced, only written to.
    in_place = file.exists() and not file.is_file()
    target = file.resolve()
    draft = file if in_place else target.with_name(f".{target.name}.{os.getpid()}.part")
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(draft, "wt", encoding="utf-8", newline="") as stream:
            yield stream
        if not in_place:
            draft.replace(target)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
