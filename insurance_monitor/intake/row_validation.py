"""Sets bad rows aside with a reason, and accounts for every row that was read."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import blocks
from insurance_monitor.intake.extract import Extract

MAX_HISTORY_YEARS = 60  # a judgement: older dates are placeholders
ROWS_OF = {"policies": "policy rows", "claims": "claim rows"}


@dataclass(frozen=True)
class Reconciliation:
    """Rows read = used + set aside, and the same for their ``measure``: exposure or incurred.

    ``set_aside`` has the ``file``, ``row``, ``reason``, ``amount`` and date ``known`` of each, and no more.
    Rows that the filter drops, that come after the as-of date or that are ``uncovered`` for a peril are not read.
    """

    table: str
    measure: str
    read: int
    used: int
    amount_read: float
    amount_used: float
    set_aside: pl.DataFrame
    filtered_out: int
    later: int
    notes: tuple[str, ...]
    premium: dict[str, float] | None = None
    uncovered: int = 0

    def reasons(self) -> list[dict[str, Any]]:
        by_reason = self.set_aside.sort("amount").group_by("reason")
        totals = by_reason.agg(rows=pl.len(), amount=pl.sum("amount").round(2))
        return totals.sort("rows", "reason", descending=[True, False]).to_dicts()

    def to_json(self) -> dict[str, Any]:
        return {
            "table": self.table,
            "measure": self.measure,
            "read": self.read,
            "used": self.used,
            "set_aside": self.set_aside.height,
            "amount_read": self.amount_read,
            "amount_used": self.amount_used,
            "amount_set_aside": total(self.set_aside["amount"]),
            "reasons": self.reasons(),
            "filtered_out": self.filtered_out,
            "later": self.later,
            "premium": self.premium,
            "uncovered": self.uncovered,
        }


class RowValidator:
    """Holds the rows still in use. A row is set aside once, for the first rule it breaks."""

    def __init__(self, extract: Extract, rows: pl.DataFrame, measure: str, known: str) -> None:
        self.rows = rows.with_row_index("index")
        self._extract, self._measure, self._known = extract, measure, known
        self._read, self._amount_read = rows.height, self._amount()
        self._parts: list[pl.DataFrame] = []

    def part(self, kept: pl.Series, extract: Extract, columns: Sequence[pl.Expr]) -> Self:
        """As if only some columns had been read, and only the rows that are ``kept``, which has a flag for each."""
        part = copy(self)
        part._extract, part._read = extract, int(kept.sum())
        part.rows = self.rows.select(columns).filter(kept.gather(self.rows["index"]))
        part._parts = [aside.filter(kept.gather(aside["index"])) for aside in self._parts]
        part._amount_read = part._amount() + sum(total(aside["amount"]) for aside in part._parts)
        return part

    def _amount(self) -> float:
        return total(self.rows[self._measure]) if self._measure in self.rows else 0.0

    def set_aside(self, reason: str, broken: pl.Expr | pl.Series) -> None:
        mask = self.rows.select(broken).to_series().fill_null(False)
        amount = pl.col(self._measure).fill_null(0.0) if self._measure in self.rows else pl.lit(0.0)
        aside = self.rows.lazy().filter(mask)
        self._parts.append(
            aside.select("index", reason=pl.lit(reason), amount=amount, known=self._known).collect()
        )
        if mask.any():
            self._change(lambda column: column.filter(~mask))

    def reorder(self, order: pl.Series) -> None:
        """Either way each column ends in one piece, which NumPy reads without a copy."""
        self._change(
            pl.Series.rechunk if order.is_sorted() else lambda column: column.rechunk().gather(order)
        )

    def _change(self, change: Callable[[pl.Series], pl.Series]) -> None:
        """One column at a time, so that a large table is never held twice."""
        columns, self.rows = self.rows.get_columns(), pl.DataFrame()
        self.rows = pl.DataFrame([change(columns.pop(0)) for _ in range(len(columns))])

    def reconcile(self, filtered_out: int, later: int) -> Reconciliation:
        aside = pl.concat(self._parts).sort("index")
        return Reconciliation(
            self._extract.section,
            self._measure,
            self._read,
            self.rows.height,
            self._amount_read,
            self._amount(),
            self._extract.origins(aside["index"]).hstack(aside.drop("index")),
            filtered_out,
            later,
            tuple(self._extract.notes),
        )


def is_placeholder(column: str, as_of: date) -> pl.Expr:
    """Dates such as 1900-01-01 stand for "unknown", and would stretch every triangle."""
    return pl.col(column) < date(max(as_of.year - MAX_HISTORY_YEARS, 1), 1, 1)


def total(amounts: pl.Series) -> float:
    """Summed in whole ten-thousandths, so that row order cannot change it."""
    known = amounts.drop_nulls()
    return sum(float(np.round(known[at].to_numpy() * 1e4).sum()) for at in blocks(len(known))) / 1e4
