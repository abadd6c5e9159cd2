"""How large an input may be. Each limit lies well above real files, and bounds time and memory."""

MEGABYTE = 1 << 20

CELL_CHARACTERS = 10_000_000
NAME_CHARACTERS = 1_000
LINE_BYTES = 32 * MEGABYTE
COLUMNS = 2_000
NESTING_DEPTH = 64
DOCUMENT_BYTES = 128 * MEGABYTE
"""A JSON file that is one value, which has to be parsed whole."""
MARKUP_BYTES = {"Markdown": 4 * MEGABYTE, "HTML": 16 * MEGABYTE, "LaTeX": MEGABYTE}
IMAGE_BYTES = 20 * MEGABYTE
DIGITISED_BYTES = 4 * MEGABYTE
TYPED_CELLS = 1_000_000
"""The most cells in HTML or LaTeX tables. A cell counts once for each row and column that it spans."""
POINT_ROWS = 100_000
POINT_CELLS = 5_000_000
"""This and `POINT_ROWS` limit one table of points or prices. Attempts are streamed, without a limit."""
WHOLE_NUMBER = 10**12
BUDGET_TOKENS = 10**9

UNPACKED_BYTES = 64 << 30
UNPACKED_RATIO = 250
UNPACKED_BYTES_AT_ANY_RATIO = 32 * MEGABYTE


def most_unpacked_bytes(packed_bytes: int) -> int:
    return min(UNPACKED_BYTES, max(UNPACKED_BYTES_AT_ANY_RATIO, UNPACKED_RATIO * packed_bytes))
