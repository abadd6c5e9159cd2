"""A file or standard input as bytes or text that can be read more than once, within the limits."""

import errno
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import BinaryIO, TextIO, cast

from thinkledger.readers import bounds
from thinkledger.readers.cell_values import exact_text
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.spellings import slug
from thinkledger.schema.text_files import encoding_of

STANDARD_INPUT = "-"

_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|jsonl?|ndjson|xlsx|md|html?|tex|parquet|eval|gz))+(?=$|, sheet)", re.I
)
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class InputFile:
    name: str
    """What messages call the file."""
    path: Path
    """A regular file: the one named, or a copy of what came through a pipe."""
    gzipped: bool
    size_bytes: int
    """The size after unpacking. `head` and `longest_line_bytes` describe the unpacked bytes too."""
    head: bytes
    longest_line_bytes: int
    non_ascii_part: bytes
    """A megabyte or two from where the file leaves ASCII, to show its encoding. Empty if it never does."""

    @cached_property
    def encoding(self) -> str:
        return encoding_of(self.non_ascii_part or self.head)

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def open_bytes(self) -> BinaryIO:
        return cast(BinaryIO, gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def open_text(self) -> TextIO:
        """Line ends are left as they are, and a byte-order mark is dropped."""
        return io.TextIOWrapper(self.open_bytes(), encoding=self.encoding, newline="")


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[InputFile]:
    """`-` is standard input. Gzip is known by its content, whatever the name."""
    piped = os.fspath(path) == STANDARD_INPUT
    name, file = "standard input" if piped else os.fspath(path), Path(path).expanduser()
    if not piped and not file.exists():
        raise ThinkledgerError(f"{name}: there is no such file. Check the path.")
    if not piped and file.is_dir():
        raise ThinkledgerError(f"{name} is a folder. Name the files in it, as in {file / '*.csv'}.")
    with ExitStack() as stack:
        if piped or not file.is_file():
            stream = sys.stdin.buffer if piped else stack.enter_context(file.open("rb"))
            file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
            try:
                with file.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                raise full_temporary_folder(tempfile.gettempdir(), "TMPDIR") from error
        yield _measure(name, file)


def full_temporary_folder(folder: str, variable: str) -> ThinkledgerError:
    return ThinkledgerError(
        f"The temporary folder {folder} is full; the input waits there until it is stored. Free some space"
        f" in it, or set {variable} to another folder. Nothing was added."
    )


def file_stem(name: str) -> str:
    """What a run, or anything else that is named after a file, is called."""
    whole = exact_text(PurePath(name).name) or "file"
    stem = _SUFFIXES.sub("", whole)
    return slug(stem) if " " in whole else stem or whole


def check_unpacked_size(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > (most := bounds.most_unpacked_bytes(packed_bytes)):
        raise ThinkledgerError(
            f"{name}: it unpacks to more than {most // bounds.MEGABYTE:,} MB, the limit for a file of its"
            " size. If that is right, unpack it or save it as CSV, and ingest that."
        )


def _from_first_non_ascii(chunk: bytes) -> bytes:
    first = len(chunk) - len(chunk.lstrip(bytes(range(128))))
    # A round offset keeps the characters of UTF-16 whole, and some words before the first.
    return chunk[first - first % 256 :]


def _measure(name: str, file: Path) -> InputFile:
    """One quick pass, so that a damaged or oversized file is refused before any of it is parsed."""
    with file.open("rb") as stream:
        gzipped = stream.read(len(_GZIP)) == _GZIP
    head, size, line, longest, packed = b"", 0, 0, 0, file.stat().st_size
    non_ascii = b""
    try:
        with gzip.open(file) if gzipped else file.open("rb") as unpacked:
            while chunk := unpacked.read(bounds.MEGABYTE):
                head, size = head or chunk, size + len(chunk)
                if not non_ascii and not chunk.isascii():
                    non_ascii = _from_first_non_ascii(chunk)
                elif 0 < len(non_ascii) < bounds.MEGABYTE:
                    non_ascii += chunk
                last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
                line = line + len(chunk) if last_end < 0 else len(chunk) - last_end
                longest = max(longest, line)
                if gzipped:
                    check_unpacked_size(name, packed, size)
                if longest > bounds.DOCUMENT_BYTES:
                    break
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ThinkledgerError(
            f"{name}: the gzip file is damaged or cut short ({error}). Copy or download it again."
        ) from error
    if not size:
        raise ThinkledgerError(f"{name} is empty. Give a table with a header and at least one row.")
    return InputFile(name, file, gzipped, size, head, longest, non_ascii)
