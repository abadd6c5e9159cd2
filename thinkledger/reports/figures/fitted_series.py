"""One series with its fits and returns, each computed once however many figures use it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from thinkledger.analysis.curves.curve_data import CurveAxis, CurveData
from thinkledger.analysis.curves.fits import FitOptions, SeriesFit, fit_curve_data
from thinkledger.analysis.curves.form_fits import CurvePoint, FormFit, describe_fit
from thinkledger.analysis.curves.returns import Returns, find_returns
from thinkledger.evidence.rate_book import RateBook
from thinkledger.ledger.connection import Ledger
from thinkledger.schema.notices import Notice

_GRID = 32


@dataclass(frozen=True)
class FittedSeries:
    ledger: Ledger
    book: RateBook
    data: CurveData
    seed: int
    axis: CurveAxis | None = None
    form: str | None = None

    @cached_property
    def fitted(self) -> SeriesFit:
        """The fits of all forms, without intervals: only the form that is shown needs those."""
        return fit_curve_data(
            replace(self.data, resamples=None), FitOptions(grid=_GRID, cross_validate=False)
        )

    @property
    def shown(self) -> FormFit | None:
        return next((fit for fit in self.fitted.fits if fit.form == (self.form or self.fitted.closest)), None)

    @property
    def label(self) -> str:
        return f"{self.shown.form} fit, df = {self.shown.df}" if self.shown else ""

    @cached_property
    def banded(self) -> tuple[CurvePoint, ...]:
        """The curve of the form that is shown, with its intervals."""
        if self.shown is None:
            return ()
        grid = np.array([point.proxy_value for point in self.shown.curve])
        return describe_fit(
            self.shown.form, self.data, self.data.x, None, grid[-1], grid, cross_validate=False
        ).curve

    @cached_property
    def returns(self) -> Returns:
        return find_returns(
            self.ledger, self.data.series, axis=self.axis, with_fits=False, seed=self.seed, book=self.book
        )

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return (*self.fitted.warnings, *(self.shown.warnings if self.shown else ()))
