"""All the drift checks of one monthly run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.levels import measure_levels, ranking_window
from insurance_monitor.checks.drift.mix import MixCheck
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.pricing import PricingCheck
from insurance_monitor.checks.drift.repricing import Repricing, latest_for
from insurance_monitor.checks.drift.results import DriftResult, DriftVerdict, RankingLevels, Window
from insurance_monitor.checks.drift.segments import Segmentation
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.findings import Kind
from insurance_monitor.metrics import Estimate

KINDS: tuple[Kind, ...] = ("frequency", "severity", "cost", "ranking", "mix", "development")


def assess_drift(
    table: ActualExpected,
    settings: DriftSettings,
    trained_through: date,
    segments: Mapping[str, pl.Series],
    open_alerts: Sequence[DriftVerdict],
    repricing: Repricing,
    loads: Mapping[str, Estimate],
    line: str,
) -> DriftResult:
    """``segments`` holds each feature's Enum labels, row for row with the covers. Each open alert gets a verdict."""
    history, covers = (
        RecentExperience(
            table,
            settings,
            trained_through,
            open_alerts,
            loads,
            "property" if line.startswith("home") else "usual",
        ),
        table.experience.covers,
    )
    if not (grid := history.grid).size:
        return DriftResult(
            verdicts=[
                DriftVerdict(kind, "book", "too_little_data", remarks=("no_whole_period",)) for kind in KINDS
            ]
        )
    splits = [
        Segmentation.of(name, bands, table.experience.features, covers.height)
        for name, bands in segments.items()
    ]
    splits.append(Segmentation.deciles(covers[history.ranked_by]))
    handling, mix = Handling(history), MixCheck(history, repricing)
    mix_verdicts, verdicts, levels, check = mix.run(), handling.findings(), {}, None
    own = {kind: _since_changes(history, kind, repricing) for kind in table.measures}
    recent = max([grid.last_year, *(each.unseen for each in own.values() if each.unseen < grid.size)])
    measures = [Portion(own[kind], kind) for kind in sorted(table.measures, key=KINDS.index)]
    tables = {str(each.kind): [Breakdown.of(each, split) for split in splits] for each in measures}
    if tables:
        check = PricingCheck(history, dict(list(tables.items())[:2]), recent)
        verdicts += check.verdicts
        noises = {kind: each.fitted.noise[0] for kind, each in check.books.items()}
        for measure in measures:
            noise = noises.get(measure.kind, float(np.hypot.reduce(list(noises.values()))))
            levels[str(measure.kind)] = measure_levels(
                handling.allow_for(measure), tables[measure.kind], recent, noise
            )
    judged = {(each.kind, each.segment) for each in verdicts + mix_verdicts}
    unjudged = [
        DriftVerdict(alert.kind, alert.check, "too_little_data", alert.segment, remarks=("data_gone",))
        for alert in open_alerts
        if (alert.kind, alert.segment) not in judged
    ]
    return DriftResult(
        [grid.start(period) for period in range(grid.size)],
        grid.months,
        Window(grid.start(recent), grid.start(grid.size)),
        levels,
        _ranking(own[history.ranked_by]) if history.ranked_by in levels else None,
        mix.figures(),
        verdicts + mix_verdicts + unjudged,
        check.parts if check else [],
        check.shares if check else [],
        history.annual_cost(),
        table.experience.term_months,
    )


def _since_changes(history: RecentExperience, measure: str, repricing: Repricing) -> RecentExperience:
    """Accidents from before the regime are no more evidence on the model than those that it was trained on."""
    regime, refit = (latest_for(measure, days) for days in (repricing.regime_from, repricing.refitted_on))
    seen = [day - timedelta(1) for day in (regime, refit) if day]
    seen_through = max([history.trained_through, *seen])
    return replace(
        history, trained_through=seen_through, changed_on=latest_for(measure, repricing.changed_on)
    )


def _ranking(history: RecentExperience) -> RankingLevels:
    grid = history.grid
    first = history.unseen if grid.last_year < history.unseen < grid.size else grid.last_year
    earlier = max(first - 2 * grid.per_year, history.unseen if history.unseen < first else 0)
    before = ranking_window(history, earlier, first) if earlier < first else None
    return RankingLevels(history.ranked_by, ranking_window(history, first, grid.size), before)
