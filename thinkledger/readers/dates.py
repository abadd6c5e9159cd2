"""Dates as people type them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any, Literal

from thinkledger.readers.cell_values import CellError, plain_text, quoted
from thinkledger.readers.notes import note
from thinkledger.schema.notices import Notice

DateOrder = Literal["dmy", "mdy"]
_EXCEL_DAY_ZERO = date(1899, 12, 30)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?:[ T,].*)?")
_LONGEST_DATE = 80


class Dates:
    """Reads the dates of one column. Its other `cells`, or `order`, settle what 03/04/2026 means."""

    def __init__(self, cells: Iterable[Any] = (), order: DateOrder | None = None) -> None:
        matches = [match for cell in cells if (match := _NUMERIC_DATE.fullmatch(plain_text(cell) or ""))]
        seen: set[DateOrder] = {
            "dmy" if int(match[1]) > 12 else "mdy"
            for match in matches
            if max(int(match[1]), int(match[3])) > 12
        }
        self._given = order
        self._evident = seen.pop() if len(seen) == 1 else None
        self._notices: dict[str, Notice] = {}

    @property
    def notices(self) -> list[Notice]:
        return list(self._notices.values())

    def read(self, cell: Any) -> date | None:
        if isinstance(cell, date):
            return cell.date() if isinstance(cell, datetime) else cell
        if (text := plain_text(cell)) is None:
            return None
        try:
            numeric = _NUMERIC_DATE.fullmatch(text)
            return self._numeric(numeric) if numeric else self._spelled(text)
        except (ValueError, ArithmeticError) as error:
            raise CellError(f"{quoted(cell)} is not a date. Write it as in 2026-03-24.") from error

    def _numeric(self, match: re.Match[str]) -> date:
        first, second = int(match[1]), int(match[3])
        year = int(match[4]) + (2000 if len(match[4]) == 2 else 0)
        order = self._given or ("dmy" if first > 12 or first == second else "mdy" if second > 12 else None)
        settled = order or self._evident or ("dmy" if match[2] == "." else None)
        if settled is None:
            raise CellError(
                f"{quoted(match[0])} may have the day or the month first. Pass --date-order dmy or mdy."
            )
        day = date(year, second, first) if settled == "dmy" else date(year, first, second)
        if order is None:
            reason = "like the other dates" if self._evident else "as dates with dots have the day first"
            self._say("date-order", f"{quoted(match[0])} was read as {day}, {reason}. --date-order sets it.")
        return day

    def _spelled(self, text: str) -> date:
        from dateutil.parser import parse

        if re.fullmatch(r"[3-6]\d{4}(\.\d+)?", text):
            day = _EXCEL_DAY_ZERO + timedelta(int(text[:5]))
            self._say("date-serial", f"{quoted(text)} was read as a spreadsheet's number for {day}.")
            return day
        text = re.sub("[年月]", "-", text).replace("日", "")
        if len(text) > _LONGEST_DATE or (text.isdigit() and len(text) != 8):
            raise ValueError(text)
        # What the text leaves out is taken from the default, so two defaults show what that is.
        early, late = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 2))
        if (early.year, early.month) != (late.year, late.month) or early.year < 1900:
            raise ValueError(text)
        if early.day != late.day:
            self._say("date-without-day", f"{quoted(text)} names no day, and was read as {early.date()}.")
        return early.date()

    def _say(self, topic: str, message: str) -> None:
        """Add a note, unless there is one on this topic already."""
        self._notices.setdefault(topic, note(message))
