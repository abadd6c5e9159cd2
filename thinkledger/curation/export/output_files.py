"""Writing a file whole or not at all."""

import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from thinkledger.ledger.connection import is_database
from thinkledger.schema.errors import ThinkledgerError


@contextmanager
def output_stream(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Open `path` to write UTF-8, gzipped if it ends in .gz; `-` is standard output.

    A failure leaves an existing file as it was.
    """
    if path == "-":
        with _standard_output() as stream:
            yield stream
        return
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with draft_of(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as stream:
        yield stream


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    """Standard output as a stream that writes the same bytes as a file would get, whatever the locale."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        yield sys.stdout
        return
    sys.stdout.flush()
    stream = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        yield stream
    finally:
        stream.detach()


@contextmanager
def draft_of(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file, which replaces `path` if the block succeeds. It refuses to replace a ledger."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise ThinkledgerError(f"{path} is a folder. Name a file to write.")
    if is_database(file):
        raise ThinkledgerError(
            f"{path} is a ledger or another database, and was left as it is. Name another file."
        )
    if not file.parent.is_dir():
        raise ThinkledgerError(
            f"{path}: the folder {file.parent} does not exist. Make it, or name another file."
        )
    if file.exists() and not file.is_file():
        # A pipe or a device cannot be replaced, only written to.
        yield file
        return
    target = file.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        draft.touch()
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
