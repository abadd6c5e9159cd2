"""Tables of prices."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import ValidationError

from thinkledger.readers.cell_numbers import Numbers
from thinkledger.readers.cell_values import Converter, name, plain_text, required
from thinkledger.readers.columns import Faults, Layout
from thinkledger.readers.dates import DateOrder, Dates
from thinkledger.readers.notes import note
from thinkledger.readers.small_tables import Read, all_rows, kept_in_notes, note_invalid
from thinkledger.schema.catalog_records import Price
from thinkledger.schema.errors import ThinkledgerError

_TOKEN_RATES = tuple(name for name in Price.model_fields if "usd_per_million" in name)
_RATES = (*_TOKEN_RATES, "usd_per_gpu_hour")
_LEAST_USD_PER_MILLION = 0.1
_UNSTATED_SOURCE = "imported"
_PER = r"(?:per|/)[ _]?"
_TOKENS_PER_PRICE = {
    1_000_000: re.compile(rf"{_PER}(?:1 ?m|m(?![a-z])|mtok|million|1,?000,?000)", re.I),
    1_000: re.compile(rf"{_PER}(?:1 ?k|k(?![a-z])|ktok|thousand|1,?000)", re.I),
    1: re.compile(rf"{_PER}tok", re.I),
}
_OTHER_CURRENCY = re.compile(r"[€£¥₹]|(?<![a-z])(?:eur|gbp|cny|rmb|jpy|cents?)(?![a-z])", re.I)


def read_prices(layout: Layout, date_order: DateOrder | None = None) -> Read[Price]:
    rows = all_rows(layout.table)
    _check_columns(layout)

    def cells_of(*columns: str) -> list[Any]:
        return [
            cells[layout.positions[column]]
            for _, cells in rows
            for column in columns
            if column in layout.positions
        ]

    numbers, dates = Numbers(cells_of(*_RATES), layout.table.separator), Dates(cells_of("as_of"), date_order)
    converters: dict[str, Converter] = {
        "model": name,
        "as_of": required(dates.read),
        "usd_per_gpu_hour": numbers.number,
        "long_prompt_tokens": numbers.number,
        **{column: partial(_rate, numbers, layout.heading(column) or column) for column in _TOKEN_RATES},
    }
    faults = Faults()
    prices = [price for line, cells in rows if (price := _price(layout, line, cells, converters, faults))]
    faults.refuse_any()
    notices = [*numbers.notices, *dates.notices]
    unsaid = [heading for column in _TOKEN_RATES if (heading := layout.heading(column)) and not _per(heading)]
    if unsaid:
        _refuse_tiny_prices(layout, prices, unsaid[0], cells_of(*_TOKEN_RATES))
        message = f"{' and '.join(map(repr, unsaid))}: read as dollars per million tokens."
        notices.append(note(f"{message} For another unit, add `per 1k` or `per token` to the heading."))
    notices += kept_in_notes(
        layout.table.columns[at] for at in layout.unused if any(plain_text(row[at]) for _, row in rows)
    )
    return Read(prices, layout.readings(rows[0][1], dict.fromkeys(layout.unused, "notes")), notices)


def _refuse_tiny_prices(layout: Layout, prices: Sequence[Price], heading: str, cells: Sequence[Any]) -> None:
    """Refuse prices so small that they are probably for one token or a thousand, and not for a million."""
    dearest = max(getattr(price, column) or 0 for price in prices for column in _TOKEN_RATES)
    if 0 < dearest < _LEAST_USD_PER_MILLION and not any(_per(str(cell)) for cell in cells):
        raise ThinkledgerError(
            f"{layout.table.name}, column {heading!r}: no price is above ${dearest:g}, which is very little"
            " for a million tokens. Add `per 1M`, `per 1k` or `per token` to the headings."
        )


def _check_columns(layout: Layout) -> None:
    if "model" not in layout:
        layout.refuse_missing("model")
    if "as_of" not in layout:
        layout.refuse_missing("as_of", hint="Prices are always dated: pass --set as_of=YYYY-MM-DD.")
    for heading in filter(None, map(layout.heading, _RATES)):
        if _OTHER_CURRENCY.search(heading):
            raise ThinkledgerError(
                f"{layout.table.name}, column {heading!r}: prices are in US dollars. Convert them."
            )


def _price(
    layout: Layout, line: int, cells: Sequence[Any], converters: dict[str, Converter], faults: Faults
) -> Price | None:
    raw = {column: cells[position] for column, position in layout.positions.items()} | dict(layout.values)
    n_faults = len(faults)
    fields = {
        column: faults.read(layout, line, column, converters.get(column, plain_text), cell)
        for column, cell in raw.items()
    }
    if len(faults) > n_faults or None in (fields["model"], fields["as_of"]):
        return None
    if all(fields.get(column) is None for column in _RATES):
        faults.add(line, layout.table.place(line), "the row has no price. Fill one in, or remove the row.")
        return None
    extras = (
        f"{layout.table.columns[at]}: {text}" for at in layout.unused if (text := plain_text(cells[at]))
    )
    fields["notes"] = "; ".join(filter(None, (fields.get("notes"), *extras))) or None
    fields["source_id"] = fields.get("source_id") or _UNSTATED_SOURCE
    try:
        return Price(**fields)
    except ValidationError as error:
        note_invalid(faults, layout, line, error, {})
        return None


def _rate(numbers: Numbers, heading: str, cell: Any) -> float | None:
    """Dollars per million tokens, from a cell such as `$2.50` or `$0.01 / 1K tokens`."""
    text = (plain_text(cell) or "") if isinstance(cell, str) else ""
    in_cell = _per(text)
    value = numbers.number(re.split(_PER, text.casefold())[0] if in_cell else cell)
    return value and float(Decimal(repr(value)) * 1_000_000 / (in_cell or _per(heading) or 1_000_000))


def _per(text: str) -> int | None:
    return next((tokens for tokens, pattern in _TOKENS_PER_PRICE.items() if pattern.search(text)), None)
