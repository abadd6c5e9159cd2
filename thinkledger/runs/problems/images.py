"""Images as data URLs. A data set may come from someone else, so no file outside its folder is read."""

import base64
import binascii
import re
from pathlib import Path
from typing import Any

from thinkledger.readers import bounds
from thinkledger.readers.cell_values import CellError, quoted

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.S),
}
_URL = re.compile(r"[a-z][a-z0-9+.-]+:|//|\\\\", re.I)


def image_url(image: Any, folder: Path | None) -> str:
    """An image as a data URL, from a data URL, a path in `folder`, or Hugging Face's `{"bytes": …}`."""
    if isinstance(image, dict):
        image = image.get("bytes") or image.get("url") or image.get("path")
    if isinstance(image, bytes):
        return _data_url(image, "the cell")
    if not isinstance(image, str) or not image.strip():
        raise CellError(f"{quoted(image)} is no image. Give the path of a file, or a data URL.")
    if image.startswith("data:"):
        try:
            return _data_url(base64.b64decode(image.partition(";base64,")[2]), "the data URL")
        except (binascii.Error, ValueError) as error:
            raise CellError("the data URL is no valid base64. Encode the image again.") from error
    if _URL.match(image):
        raise CellError(
            f"the image {quoted(image)} is a URL, and none is fetched. Save the image in the data set's"
            " folder and give its path, or give a data URL."
        )
    return _data_url(_read_inside(folder, image.strip()), quoted(image))


def _read_inside(folder: Path | None, name: str) -> bytes:
    if folder is None:
        raise CellError(f"there is no folder in which to look for {quoted(name)}. Give a data URL.")
    try:
        # Links are followed first, so that none leads out of the folder.
        path = (folder / name.replace("\\", "/")).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise CellError(f"the image {quoted(name)} lies outside the data set's folder. Copy it there.")
        if not path.is_file():
            raise CellError(
                f"the image {quoted(name)} is no file in {folder}. Correct the path or, if the column is"
                " not for the model, rename it."
            )
        with path.open("rb") as stream:
            return stream.read(bounds.IMAGE_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise CellError(f"the image {quoted(name)} cannot be read ({error}). Check the path.") from error


def _data_url(content: bytes, what: str) -> str:
    if len(content) > bounds.IMAGE_BYTES:
        megabytes = bounds.IMAGE_BYTES // bounds.MEGABYTE
        raise CellError(f"{what} is over the limit of {megabytes} MB for an image. Make it smaller.")
    for media_type, signature in _SIGNATURES.items():
        if signature.match(content):
            return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    raise CellError(f"{what} holds no PNG, JPEG, GIF or WebP image. Save it as one of those.")
