"""What each month of the extract looks like, and so what this month should."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, day_number, days, spread_rows
from insurance_monitor.intake.pull import Pull
from insurance_monitor.intake.snapshot import features_of
from insurance_monitor.periods import month_end

PERIODS, HISTORY_ROWS = (
    37,
    200_000,
)  # size caps: three years of months before this one, and rows to compare with
# Judgements, as are the inline thresholds below.
LOWEST_VOLUME, LOWEST_WHEN_SLOW = (
    0.65,
    0.45,
)  # shares of the usual volume: half a load is well below the first
MODEST_FREQUENCY = 0.02  # assumed where the book predicts none
COMPARABLE_ROWS = 50


@dataclass(frozen=True)
class Profile:
    """Periods are months that end on the cut-off's day, or years for year-only data; oldest first."""

    pull: Pull
    in_years: bool = False

    def of(self, table: str) -> "Profile":
        """Policies that all begin on 1 January come a year at a time, even where claims come monthly."""
        return self._of_policies if table == "policies" else self

    @cached_property
    def _of_policies(self) -> "Profile":
        starts = self.pull.snapshot.policies["start_date"].unique().dt.ordinal_day()
        return Profile(self.pull, in_years=True) if (starts == 1).all() else self

    @property
    def period(self) -> str:
        return "month" if self.pull.snapshot.dated and not self.in_years else "year"

    @cached_property
    def ends(self) -> list[date]:
        cut_off, step = self.pull.snapshot.cut_off, 1 if self.period == "month" else 12
        ends = [month_end(cut_off, -step * back) for back in range(PERIODS, -1, -1)]
        return ends if cut_off == ends[-1] else [end.replace(day=min(end.day, cut_off.day)) for end in ends]

    def _running_count(self, dates: pl.Series) -> Floats:
        day, rows = dates.drop_nulls().value_counts()
        period = np.searchsorted(days(pl.Series(self.ends)), days(day))
        return np.bincount(period, rows.to_numpy(), PERIODS + 2).cumsum()[:-1].astype(float)

    @cached_property
    def _written(self) -> Floats:
        starts = self.pull.snapshot.policies["start_date"]
        return starts.search_sorted(pl.Series(self.ends), "right").to_numpy().astype(float)

    @cached_property
    def volumes(self) -> dict[str, Floats]:
        claims = np.diff(self._running_count(self.pull.claim_rows["known"]))
        return {"policies": np.diff(self._written), "claims": claims}

    @cached_property
    def _only_new_accidents_are_short(self) -> bool:
        """The mark of slower reporting: a part-load would thin the rows of older accidents too."""
        rows = self.pull.claim_rows
        older = rows["known"].filter((rows["known"] - rows["accident_date"]).dt.total_days() > 45)
        volume = np.diff(self._running_count(older))
        return bool(volume[-1] >= max(0.75 * np.median(volume[-13:-1]), 20))

    @cached_property
    def in_force(self) -> Floats:
        """Covers that ran in some part of each period."""
        return self._written[1:] - self._running_count(self.pull.snapshot.policies["end_date"])[:-1]

    def usual(self, table: str, at: int = PERIODS - 1) -> float:
        """The lower of the recent median and the same period a year before; for claims, less if the book shrank."""
        volume, year = self.volumes[table], 12 if self.period == "month" else 1
        begun = int(np.argmax(volume > 0))
        first = max(begun, at - 12)
        if not volume.any() or at - first < (3 if self.period == "month" else 1):
            return 0.0
        usual = min(np.median(volume[first:at]), volume[at - year] if at - year >= begun else np.inf)
        shrinkage = self.in_force[at] / max(np.median(self.in_force[first:at]), 1) if table == "claims" else 1
        return float(usual * min(shrinkage, 1))

    def fewest_rows(self, table: str) -> int:
        """Below this the period is not chance, nor a dip of the kind that this book has had twice before."""
        usual = self.usual(table)
        past = sorted(
            self.volumes[table][at] / then for at in range(PERIODS - 1) if (then := self.usual(table, at))
        )
        is_low = table == "claims" and self.volumes[table][-1] < LOWEST_VOLUME * usual
        lowest = LOWEST_WHEN_SLOW if is_low and self._only_new_accidents_are_short else LOWEST_VOLUME
        share = min(lowest, 0.8 * past[1] if len(past) > 1 else 1)
        return int(max(min(usual * share, usual - 4.5 * np.sqrt(usual)), 0))

    def empty_periods(self, table: str) -> list[str]:
        gaps = [
            at for at in range(PERIODS - 1) if self.volumes[table][at] == 0 and self.usual(table, at) >= 30
        ]
        return [f"{self.ends[at + 1]:%Y-%m}" for at in gaps]

    def silence(self) -> tuple[int, int] | None:
        """Days since the last claim row, and the most that would be unremarkable."""
        known = days(self.pull.claim_rows["known"].unique().sort())[-730:]
        if self.period == "year" or len(known) < 60 or self.in_force[-1] < 0.25 * self.in_force.max():
            return None
        return int(day_number(self.ends[-1]) - known[-1]), max(10, 2 * int(np.diff(known).max()))

    def recent_accidents(self) -> tuple[int, float]:
        """Claims for the last year's accidents, and what earlier years at that age suggest for a book this size.

        A file cut short leaves old claims that still move, so the month's rows alone can look normal. The
        second-highest year is the measure, since the highest may be a storm's.
        """
        policies, claims = self.pull.snapshot.policies, self.pull.snapshot.claims
        cut_off, counts, sizes = self.ends[-1], [], []
        years = min(cut_off.year - policies["start_date"][0].year + 1, 12) if policies.height else 0
        ends = [month_end(cut_off, -12 * back) - (month_end(cut_off) - cut_off) for back in range(years + 1)]
        for end, start in pairwise(ends):
            counts.append(int(((claims["accident_date"] > start) & (claims["report_date"] <= end)).sum()))
            middle = start + (end - start) / 2
            sizes.append(int(((policies["start_date"] <= middle) & (policies["end_date"] >= middle)).sum()))
        rates = sorted(
            count / size for count, size in zip(counts[1:], sizes[1:], strict=True) if size and count >= 30
        )
        return (counts[0], rates[-2:][0] * sizes[0]) if rates else (0, 0.0)

    def claims_missing_at_start(self) -> float:
        """Claims to expect from cover that ended before the extract's first accident."""
        snapshot = self.pull.snapshot
        if snapshot.claims.is_empty():
            past = snapshot.policies.filter(pl.col("end_date") <= snapshot.cut_off)
            return float(past["frequency"].sum()) if "frequency" in past else past.height * MODEST_FREQUENCY
        first_accident = snapshot.claims.select(pl.min("accident_date")).item()
        ended = int((snapshot.policies["end_date"] < first_accident).sum())
        long_before = snapshot.policies["start_date"][0] < month_end(first_accident, -11)
        return long_before * ended * snapshot.claims.height / max(snapshot.policies.height - ended, 1)

    @cached_property
    def new_rows(self) -> dict[str, pl.DataFrame]:
        return {
            "policies": self.pull.snapshot.policies[int(self._written[-2]) :],
            "claims": self.pull.claim_rows.filter(pl.col("known") > self.ends[-2]),
        }

    @cached_property
    def earlier_rows(self) -> dict[str, pl.DataFrame]:
        """An even sample of the twelve periods before."""
        policies = self.pull.snapshot.policies[int(self._written[-14]) : int(self._written[-2])]
        claims = self.pull.claim_rows.select("known", "^incurred$").filter(
            pl.col("known").is_between(self.ends[-14], self.ends[-2], "right")
        )
        return {"policies": policies[spread_rows(0, policies.height, HISTORY_ROWS)], "claims": claims}

    def features(self) -> pl.DataFrame:
        """For each feature, how many more of the new rows lack it, and how many leave its past range."""
        new, earlier = (features_of(rows["policies"]) for rows in (self.new_rows, self.earlier_rows))
        comparable = min(new.height, earlier.height) >= COMPARABLE_ROWS
        profile = []
        for column in self.pull.snapshot.features:
            now, before = new[column.name], earlier[column.name]
            rise = now.null_count() / len(now) - before.null_count() / len(before) if comparable else 0.0
            ranged = comparable and column.dtype.is_numeric() and before.count()
            outside = (~now.is_between(before.min(), before.max())).sum() / len(now) if ranged else 0.0
            profile.append((column.name, rise if column.count() else 1.0, outside))
        return pl.DataFrame(
            profile, {"feature": pl.String, "missing": pl.Float64, "outside": pl.Float64}, orient="row"
        )
