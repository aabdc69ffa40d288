"""The book's level and its wrong segments, fitted together so that their factors multiply, and each one's verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from insurance_monitor.arrays import Flags, divide, or_none
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.causes import Cause, against_rest, count_rivals, find_causes
from insurance_monitor.checks.drift.distribution import Distribution
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.posterior import fit
from insurance_monitor.checks.drift.ranking import Ranking
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Part, Remark
from insurance_monitor.checks.drift.segments import DECILE, Segment, Segmentation
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.checks.drift.verdicts import Tested, judge, score
from insurance_monitor.development.emergence import TYPICAL_POWER
from insurance_monitor.findings import Advice, Kind, Status

COMPANION = 2.0  # a judgement: a segment that is wrong in one measure has only this many rivals in the other


class PricingCheck:
    """``tables`` has each measure that is fitted, by every feature. Cost is fitted only where it has no parts.

    Attributes:
        books: Each measure on the covers outside the segments.
    """

    def __init__(self, history: RecentExperience, tables: Mapping[str, list[Breakdown]], recent: int) -> None:
        self.history, self.recent, self.handling = history, recent, Handling(history)
        self.measures = {name: each[0].measure for name, each in tables.items()}
        self.verdicts: list[DriftVerdict] = []
        self.parts: list[Part] = []
        self.books: dict[str, Tested] = {}
        causes = find_causes(
            tables, list(self._followed([table.split for table in next(iter(tables.values()))[:-1]]))
        )
        self.segments = list({cause.segment.name: cause.segment for cause in causes.segments}.values())
        self.blamed = {(cause.measure, cause.segment.name) for cause in causes.segments}
        self.too_many = causes.too_many
        self.codes, self.kept, self.shares = np.zeros(0, np.int16), None, [1.0]
        if self.segments:
            self.codes = np.sum(
                [each.members * np.int16(2**n) for n, each in enumerate(self.segments)], 0, np.int16
            )
            self.kept, self.shares = (
                self.codes == 0,
                history.shares(self.codes, 2 ** len(self.segments)).tolist(),
            )
        for measure in self.measures.values():
            self._judge_book(replace(measure, kept=self.kept) if self.segments else measure)
            self._judge_segments(measure)
        if len(self.measures) > 1:
            self._judge_cost()
        if causes.ranking:
            self._judge_ranking(*causes.ranking)

    def _followed(self, splits: Sequence[Segmentation]) -> Iterator[Cause]:
        """A cost alert on a segment, beside models of both its parts, gives way to theirs."""
        history = self.history
        for kind in history.table.measures:
            for name, alert in history.alerts(kind).items():
                if name is None:
                    continue
                segment = Segment.of_alert(alert, history.experience.features, splits, count_rivals(splits))
                on_risk = (
                    history.experience.covers["end_date"] >= history.grid.start(history.grid.last_year)
                ).to_numpy()
                if kind in self.measures and segment and 0 < segment.members[on_risk].mean() < 1:
                    yield Cause(segment, kind, np.inf)
                else:
                    remark: Remark = (
                        "no_exposure" if kind in self.measures and not name.startswith(DECILE) else "replaced"
                    )
                    related = (*self.measures, "ranking")
                    self.verdicts.append(
                        DriftVerdict(
                            cast(Kind, kind), "segment", "pass", name, remarks=(remark,), related=related
                        )
                    )

    def _judge_book(self, measure: Portion) -> None:
        history, kind, selected = measure.history, measure.kind, measure.history.table.development.settings
        given = selected.frequency_trend if kind == "frequency" else selected.trend
        prior = history.prior(
            history.settings.materiality,
            climate=history.climate if measure.per_year else "sheltered",
            trend=given,
        )
        series, hint = self.handling.allow_for(measure), None
        if load := history.loads.get(kind):
            series = replace(series, load=np.exp(load.value)).with_correlated_errors(
                np.full(history.grid.size, load.error)
            )
        if kind == "severity" and "typical severity" in history.table.emergence:
            hint = fit(self._typical(measure), replace(prior, materiality=None))[0].log_factors
        self.books[kind] = tested = Tested(history, series, prior, hint)
        alert = history.alerts(kind).get(None)
        # An alert that may have been a change in handling must earn its place again.
        suspect = alert and self.handling.could_explain(alert, measure)
        status, figures = tested.status(None if suspect else _standing(alert)), tested.figures()
        remarks: list[Remark] = ["without_segments"] * (measure.kept is not None)
        if suspect and status != "fail":
            status, remarks = "pass", ["explained_by_reporting"]
        if status == "fail" and not alert and (doubt := self.handling.doubt(measure, tested, figures)):
            status, remarks = "warn", [doubt, *remarks]
        self._record(kind, None, tested, series, status, remarks)

    def _typical(self, measure: Portion) -> RatioSeries:
        """Typical severity, raised to the scale of money."""
        series = self.handling.allow_for(replace(measure, kind="typical severity"))
        ratio = divide(series.actual, series.expected)
        ratio = divide(ratio, divide(series.actual[series.expected > 0].sum(), series.expected.sum()))
        return replace(
            series,
            actual=series.expected * (1 + (ratio - 1) / TYPICAL_POWER),
            variance=series.variance / TYPICAL_POWER**2,
            shared=tuple(each / TYPICAL_POWER for each in series.shared),
            power=1.0,
        )

    def _judge_segments(self, measure: Portion) -> None:
        """Backfitting: each segment is set against the rest, with the others' fitted levels in what is expected."""
        if not (count := len(self.segments)):
            return
        inside = (np.arange(2**count) >> np.arange(count)[:, None] & 1) * 1.0
        split = Segmentation("", list(map(str, range(2**count))), self.codes)
        table = replace(Breakdown.of(measure, split), groups=inside)
        paths, tests = np.zeros((count, measure.history.grid.size)), {}
        for n, segment in list(enumerate(self.segments)) * min(count, 3):
            paths[n] = 0
            bands = replace(table.bands, expected=table.bands.expected * np.exp(inside.T @ paths))
            rivals = segment.rivals if (measure.kind, segment.name) in self.blamed else COMPANION
            tests[n] = against_rest(measure.history, replace(table, bands=bands).relative(n), rivals)
            paths[n] = tests[n].fitted.path
        for n, segment in enumerate(self.segments):
            status = tests[n].status(_standing(measure.history.alerts(measure.kind).get(segment.name)))
            self._record(measure.kind, segment, tests[n], table.absolute(n), status, [])

    def _record(
        self,
        kind: str,
        segment: Segment | None,
        tested: Tested,
        shown: RatioSeries,
        status: Status,
        remarks: list[Remark],
    ) -> None:
        history, name, conditions = (
            tested.history,
            segment.name if segment else None,
            segment.conditions if segment else (),
        )
        alert, figures = history.alerts(kind).get(name), tested.figures(shown)
        figures = self._in_money(
            replace(figures, conditions=conditions or None), segment.members if segment else None
        )
        advice = Advice("watch") if status == "warn" else None
        if status == "fail":
            figures = replace(
                figures, first_seen=(alert and alert.figures.first_seen) or history.experience.as_of
            )
            advice = Advice("rebase", figures.change)
            if segment and (self.too_many or not segment.is_rated):
                advice = Advice("refit", figures.change if segment.is_rated else None)
                remarks += ["one_of_many"] * self.too_many
            if reason := tested.reason_to_wait(figures, alert, whole_book=not segment):
                advice, remarks = Advice("check_data"), [reason, *remarks]
        held = bool(advice and advice.action == "check_data") or any(
            each.startswith("may_be") for each in remarks
        )
        weights, path = (shown.expected * shown.season)[self.recent :], tested.fitted.path
        ratios = np.where(shown.expected > 0, divide(shown.actual, shown.expected * shown.season), np.nan)
        book = self.books[kind]
        fitted = np.exp(path + (book.fitted.path if segment else 0)) / book.series.load
        recent, trend = (
            float(divide(weights @ path[self.recent :], weights.sum())),
            float(np.expm1(tested.slope.median)),
        )
        self.parts.append(
            Part(
                kind,
                conditions,
                tested.level,
                recent,
                trend,
                held,
                not segment or segment.is_rated,
                or_none(ratios),
                fitted.tolist(),
                tested.spread(),
            )
        )
        if segment and (kind, name) not in self.blamed:  # one cause, one alert
            return
        figures = DriftFigures() if status == "too_little_data" else figures
        check = "segment" if segment else "book"
        self.verdicts.append(
            DriftVerdict(cast(Kind, kind), check, status, name, figures, advice, tuple(remarks))
        )

    def _in_money(self, figures: DriftFigures, members: Flags | None) -> DriftFigures:
        cost = self.history.annual_cost(members)
        return replace(figures, annual_cost=None if cost is None else cost * (figures.change or 0))

    def _judge_cost(self) -> None:
        """Cost is frequency times severity, so it alerts only for what neither shows alone."""
        history, alert = self.measures["frequency"].history, self.history.alerts("cost").get(None)
        level, least = (
            Distribution.of_sum(each.level for each in self.books.values()),
            history.settings.materiality,
        )
        own = [each for each in self.verdicts if each.kind in self.books and not each.segment]
        z, series = score(level, least), self.handling.allow_for(Portion(history, "cost", self.kept))
        status = judge(level, z, least, history.sure, _standing(alert))
        if status == "pass" and not alert and any(each.status == "too_little_data" for each in own):
            self.verdicts.append(DriftVerdict("cost", "book", "too_little_data"))
            return
        first = min(self.recent, history.grid.size - 1)
        since = min(filter(None, (each.figures.since for each in own)), default=history.grid.start(first))
        actual, expected = series.totals(first)
        figures = DriftFigures(
            since, z, *level.change, level=series.level(first), level_from=history.grid.start(first)
        )
        figures = self._in_money(replace(figures, actual=actual, expected=expected), None)
        verdict = DriftVerdict(
            "cost", "book", status, None, figures, remarks=("without_segments",) if self.segments else ()
        )
        causes = tuple(each.kind for each in own if each.status == "fail")
        if causes and status != "pass":
            remark: Remark = "replaced" if alert else "covered"
            verdict = replace(verdict, status="pass" if alert else "warn", remarks=(remark,), related=causes)
        elif status != "pass":
            doubted = any(
                part.held or history.unseen >= history.grid.size for part in self.parts if not part.conditions
            )
            sure = status == "fail" and not doubted
            verdict = replace(
                verdict,
                status="fail" if sure else "warn",
                advice=Advice("rebase", figures.change) if sure else Advice("watch"),
            )
        self.verdicts.append(verdict)

    def _judge_ranking(self, tested: Tested, ranking: Ranking) -> None:
        alert, cost = self.history.alerts("ranking").get(None), self.history.annual_cost()
        status, figures = tested.status(_standing(alert)), tested.figures()
        if tested.sign > 0 and status != "too_little_data":  # the risks differ by more than the model says
            status = "warn" if status == "fail" and not alert else "pass"
        if cost is not None and figures.level:
            figures = replace(figures, annual_cost=cost * ranking.moved * abs(figures.level.value))
        advice = {"fail": Advice("refit"), "warn": Advice("watch")}.get(status)
        self.verdicts.append(
            DriftVerdict(
                "ranking",
                "book",
                status,
                None,
                DriftFigures() if status == "too_little_data" else figures,
                advice,
            )
        )


def _standing(alert: DriftVerdict | None) -> float | None:
    return alert.figures.change if alert else None
