"""The ``mix`` check: the features and predictions of newly written business, month by month."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats, Ints, days, divide, from_each, or_none, spread_rows, tally
from insurance_monitor.checks.drift.binning import MISSING, NEW, RARE, Binning, stability_index
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.repricing import Repricing
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, FeatureMix, Mix, Window
from insurance_monitor.checks.drift.shares import LEAST_POINTS, Shift, judge_share
from insurance_monitor.coding import as_levels
from insurance_monitor.findings import Advice, Status
from insurance_monitor.metrics import Estimate

MOST_ROWS, MOST_ALERTS = 900_000, 3  # size caps
SCREENED = 4.0  # a size cap: among so many groups, no lower score could reach the odds that an alert needs
MOST_TESTED = 3  # a size cap: the groups of one feature that get the full test


@dataclass(frozen=True)
class BinGroup:
    """Some of a feature's bins, and the verdict on their share of new business."""

    label: str
    shift: Shift
    largest: "BinGroup | None" = None


@dataclass(frozen=True)
class BinnedFeature:
    """``unseen`` marks the rows whose level the model's training rows did not have."""

    name: str
    binning: Binning
    codes: np.ndarray
    unseen: Flags

    def groups(self) -> tuple[list[str], Floats]:
        """Each bin and, for numbers, each tail: a small shift shows best in a tail."""
        labels, size = self.binning.labels, len(self.binning.labels)
        names, rows = list(labels), list(np.eye(size))
        for cut in range(2, size - 2 if self.binning.edges else 0):
            lower, split = (
                cut <= size / 2,
                replace(self.binning, edges=(self.binning.edges or ())[cut - 1 : cut]),
            )
            names.append(split.labels[0 if lower else 1])
            place = np.arange(size)
            rows.append((place < cut if lower else (place >= cut) & (place < size - 1)).astype(np.float64))
        return names, np.array(rows)


def _moves(table: Floats, shift: Shift) -> Floats:
    """Each bin's share now, less its share before the shift."""
    before, now = table[:, shift.reference : shift.since].sum(axis=1), table[:, shift.window :].sum(axis=1)
    return divide(now, now.sum()) - divide(before, before.sum())


class MixCheck:
    """Policies count by their exposure per year of cover. After one feature alerts, the book is reweighted
    to hold that feature still, so those that merely follow it stay quiet."""

    def __init__(self, history: RecentExperience, repricing: Repricing) -> None:
        self.repriced = [history.grid.first_from(day) for day in repricing.dates]
        self.history, grid, covers = history, history.grid, history.experience.covers
        start = days(covers["start_date"])
        first, stop = np.searchsorted(start, grid.edges[[0, -1]].astype(start.dtype))
        self.rows = rows = spread_rows(first, stop, MOST_ROWS)
        self.period: Ints = grid.index(start[rows])
        self.weight = covers["exposure"].to_numpy()[rows] / (days(covers["end_date"])[rows] - start[rows] + 1)
        self._squares = self._sum_squares(self.weight)
        self.trained = max(history.unseen, min(grid.per_year, grid.size - 1), 1)
        known = int(np.searchsorted(start, grid.edges[self.trained]))
        predicted = covers[history.ranked_by] if repricing.unindexed is None else repricing.unindexed
        features = [*history.experience.features, predicted.alias(f"predicted {history.ranked_by}")]
        self.columns = [self._column(values.head(known), values.gather(rows)) for values in features]
        self._named: dict[str, list[float | None]] = {}
        self.rivals = 2 * len(self.columns)  # a feature's groups move together, up or down

    def _column(self, training: pl.Series, values: pl.Series) -> BinnedFeature:
        binning, unseen = Binning.fit(training), np.zeros(len(values), bool)
        if binning.edges is None:
            names, codes = as_levels(values)
            unseen = np.append(~pl.Series(names, dtype=pl.String).is_in(binning.seen).to_numpy(), False)[
                codes
            ]
            # Levels picked for being common at one time would seem to fall at every other.
            levels = {*Binning.fit(values).levels, *self._levels_on_the_move(values.name, names, codes)}
            # Where training was still meeting levels, as with postcodes, new ones are just more rare ones.
            open_ended = Binning.fit(training.head(len(training) // 2)).seen != binning.seen
            seen = tuple(names) if open_ended else binning.seen
            binning = Binning(levels=tuple(sorted(levels - {MISSING, RARE, NEW})), seen=seen)
        return BinnedFeature(values.name, binning, binning.assign(values).astype(np.uint8), unseen)

    def _levels_on_the_move(self, feature: str, names: list[str], codes: Ints) -> list[str]:
        """Those that need a bin however rare they are: the surest to have stepped, and an open alert's."""
        history = self.history
        table = tally(codes, self.period, self.weight, (len(names) + 1, history.grid.size))
        total = table.sum(axis=0)
        material = np.flatnonzero((table[:-1] > LEAST_POINTS * total).any(axis=1))
        strength = self._screen(table[material], total, divide(total**2, self._squares))
        surest = [
            n for n in np.argsort(-strength, kind="stable")[:MOST_TESTED] if strength[n] >= SCREENED + 1
        ]
        alert = history.alerts("mix").get(feature)
        followed = [name for name in names if alert and name == alert.figures.group]
        return [names[n] for n in material[surest]] + followed

    def _screen(self, inside: Floats, total: Floats, rows: Floats) -> Floats:
        """Each group's highest score for a step in its share since training, on the arcsine scale."""
        count, later = from_each(divide(inside, total) * rows), from_each(rows * (total > 0))
        angles = [
            np.arcsin(np.sqrt(np.clip(divide(k, n), 0, 1)))
            for k, n in ((count, later), (count[:, :1] - count, later[0] - later))
        ]
        z = 2 * np.abs(angles[0] - angles[1]) * np.sqrt(divide(later * (later[0] - later), later[0]))
        return z[:, min(self.history.unseen, self.history.grid.size - 1) :].max(axis=1)

    def run(self) -> list[DriftVerdict]:
        alerts, weight = self.history.alerts("mix"), self.weight
        findings: list[DriftVerdict] = []
        groups = {
            column.name: self._judge(column, weight, alerts.get(column.name)) for column in self.columns
        }
        self.verdicts = {name: group.shift.status for name, group in groups.items()}
        left = list(self.columns)
        while failing := [column for column in left if groups[column.name].shift.status == "fail"]:
            # An open alert keeps its place, and a prediction comes after the features behind it.
            first = max(
                failing,
                key=lambda c: (c.name in alerts, c is not self.columns[-1], groups[c.name].shift.evidence),
            )
            if len(findings) >= MOST_ALERTS and first.name not in alerts:
                break
            findings.append(
                self._finding(first, groups[first.name], [c.name for c in failing if c is not first])
            )
            left, weight = (
                [column for column in left if column is not first],
                self._holding_still(first, weight),
            )
            groups |= {c.name: self._judge(c, weight, alerts.get(c.name)) for c in failing if c is not first}
        for name in sorted(set(filter(None, alerts)) - {finding.segment for finding in findings}):
            status = groups[name].shift.status if name in groups else "pass"
            findings.append(DriftVerdict("mix", "feature", status, name))
        notes = [note for column in self.columns if (note := self._note(column))]
        if any(finding.status == "fail" for finding in findings):
            return findings + notes
        overall: Status = "too_little_data" if set(self.verdicts.values()) == {"too_little_data"} else "pass"
        return [DriftVerdict("mix", "book", overall), *findings, *notes]

    def figures(self) -> Mix:
        """The latest quarter's business against the last that the model saw. Call after :meth:`run`."""
        grid = self.history.grid
        current = slice(max(grid.size - max(grid.per_year // 4, 1), 0), grid.size)
        stop = max(min(self.trained, current.start), 1)
        windows, features = (slice(max(stop - grid.per_year, 0), stop), current), []
        for column in self.columns:
            table = self._table(column, self.weight)
            before, now = (divide(table[:, each].sum(axis=1), table[:, each].sum()) for each in windows)
            distance, verdict = stability_index(before, now), self.verdicts[column.name]
            features.append(
                FeatureMix(
                    column.name,
                    column.binning.labels,
                    before.tolist(),
                    now.tolist(),
                    distance,
                    verdict,
                    self._named.get(column.name, []),
                )
            )
        earlier, later = (Window(grid.start(each.start), grid.start(each.stop)) for each in windows)
        return Mix(earlier, later, features)

    def _table(self, column: BinnedFeature, weight: Floats) -> Floats:
        shape = (len(column.binning.labels), self.history.grid.size)
        return tally(column.codes.astype(np.intp), self.period, weight, shape)

    def _sum_squares(self, weight: Floats) -> Floats:
        return np.bincount(self.period, weight**2, self.history.grid.size).astype(np.float64)

    def _holding_still(self, column: BinnedFeature, weight: Floats) -> Floats:
        table = self._table(column, weight)
        steady = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return weight * np.clip(divide(steady, table, 1.0), 0.02, 5)[column.codes, self.period]

    def _judge(self, column: BinnedFeature, weight: Floats, alert: DriftVerdict | None) -> BinGroup:
        """Screen every group for a step, and give the likeliest the full test."""
        history, (labels, members), table = self.history, column.groups(), self._table(column, weight)
        total, inside = table.sum(axis=0), np.einsum("gb,bp->gp", members, table)
        rows = divide(total**2, self._squares if weight is self.weight else self._sum_squares(weight))
        total, inside = total * (rows >= 5), inside * (rows >= 5)
        share = divide(inside.sum(axis=1), total.sum())
        strength = self._screen(inside, total, rows)
        likeliest = np.argsort(-strength, kind="stable")[:MOST_TESTED]
        order = [int(n) for n in likeliest if strength[n] >= SCREENED]
        if alert and alert.figures.group in labels:
            order = [labels.index(alert.figures.group), *order]
        enough = (total > 0).sum() >= max(history.grid.per_year // 2, 2) and rows.sum() >= 200
        best = BinGroup("", Shift("pass" if enough else "too_little_data"))

        def test(n: int, standing: float | None = None) -> BinGroup:
            return BinGroup(labels[n], judge_share(history, inside[n], total, rows, self.rivals, standing))

        for n in (n for n in order if 0 < share[n] < 1):
            followed = alert is not None and alert.figures.group == labels[n]
            group = test(n, alert.figures.change if alert and followed else None)
            if group.shift.status in ("fail", "warn") and self._is_repricing(column, group.shift):
                break
            if group.shift.status == "fail":
                # The surest move opens the alert, but a level that moved clearly further gives it its name.
                # So does the level that took the place of the pooled ones.
                if column.binning.edges is not None:
                    return group
                moves = _moves(table, group.shift)
                displaced = labels[n] == RARE and moves[n] < 0
                most = int(np.argmax(moves if displaced else np.abs(moves) * (np.array(labels) != RARE)))
                further = not labels[n].startswith("(") and abs(moves[most]) >= 1.1 * abs(moves[n])
                return replace(group, largest=test(most)) if displaced or further else group
            best = group if group.shift.status == "warn" else best
        return best

    def _is_repricing(self, column: BinnedFeature, shift: Shift) -> bool:
        """A refitted column cannot be on-levelled exactly, so its predictions may step where it changed."""
        return column is self.columns[-1] and any(
            abs(each - (shift.since or 0)) <= 1 for each in self.repriced
        )

    def _added_cost(self, column: BinnedFeature, shift: Shift) -> float | None:
        """What the feature's new shares add to a year's expected claims, at each bin's mean prediction."""
        annual, cost = self.history.annual_cost(), self.history.experience.predicted("cost")
        if annual is None or cost is None:
            return None
        table, priced = self._table(column, self.weight), self._table(column, self.weight * cost[self.rows])
        relative = divide(priced.sum(axis=1) * table.sum(), table.sum(axis=1) * priced.sum())
        added = float((_moves(table, shift) * relative).sum())
        return annual * added * (abs(added) > LEAST_POINTS / 2)

    def _finding(self, column: BinnedFeature, group: BinGroup, others: list[str]) -> DriftVerdict:
        named = group.largest if group.largest and group.largest.shift.status == "fail" else group
        shift, since = named.shift, self.history.grid.start(group.shift.since or 0)
        (labels, members), table = column.groups(), self._table(column, self.weight)
        self._named[column.name] = or_none(
            divide(members[labels.index(named.label)] @ table, table.sum(axis=0), np.nan)
        )
        change = Estimate.normal(shift.now - shift.before, shift.error)
        figures = DriftFigures(since, None, change.value, change.lower, change.upper)
        figures = replace(figures, group=group.label, named=named.label, before=shift.before, now=shift.now)
        new = {column.binning.labels[code] for code in np.unique(column.codes[column.unseen])}
        advice = Advice("check_data" if named.label in {MISSING, RARE, *new} or shift.now == 0 else "watch")
        figures = replace(figures, annual_cost=self._added_cost(column, shift))
        return DriftVerdict("mix", "feature", "fail", column.name, figures, advice, related=tuple(others))

    def _note(self, column: BinnedFeature) -> DriftVerdict | None:
        recent = self.period >= self.history.grid.last_year
        note = DriftVerdict("mix", "levels", "warn", column.name, advice=Advice("check_data"))
        if recent.any() and (column.codes[recent] == len(column.binning.labels) - 1).all():
            return replace(note, remarks=("all_missing",))
        if column.unseen[recent].any():
            return replace(
                note, figures=DriftFigures(now=float(column.unseen[recent].mean())), remarks=("new_levels",)
            )
        return None
