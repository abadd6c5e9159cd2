"""The one way in which the bytes of a user's file become text."""

from pathlib import Path

import chardet

from thinkledger.schema.errors import ThinkledgerError


def encoding_of(data: bytes) -> str:
    """The name of the codec that reads `data`."""
    # Among the encodings of all eras, plain ASCII can pass for UTF-7 or HZ.
    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    # chardet names no encoding for text with many control characters, such as a terminal's colours.
    return found["encoding"] or "utf-8"


def read_text(path: Path) -> str:
    """A small file in any encoding, without its byte-order mark and with `\\n` for each line end."""
    try:
        return path.read_text(encoding_of(path.read_bytes()))
    except OSError as error:
        raise ThinkledgerError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise ThinkledgerError(f"{path} is no text file. Save it as plain text.") from error
