"""Measures how a book's cost varies around its level."""

import numpy as np

from insurance_monitor.arrays import divide
from insurance_monitor.checks.drift.results import DriftResult
from insurance_monitor.checks.events.results import Events
from insurance_monitor.development import ActualExpected
from insurance_monitor.forecasting.results import Surge, Variability

MATURE = 0.8  # a judgement: the share developed at which a month's claims show their spread


def measure_variability(table: ActualExpected, drift: DriftResult, events: Events, line: str) -> Variability:
    cells, cap = table.cells("cost"), table.development.months.cap
    mature = table.emergence["cost"].shares >= MATURE
    mature |= not cells.actual[0, mature].any()
    large = (
        int((table.experience.latest["incurred"].to_numpy()[mature[table.month]] > cap).sum()) if cap else 0
    )
    capped, load = cells.actual[0, mature].sum(), table.load.value
    daily = table.calendar.earned_by_day(table.rate("cost")) * divide(
        cells.actual.sum(), cells.expected.sum()
    )
    surges = []
    for each in (
        each
        for each in events.listed
        if (each.excess_cost or 0) > 0 and (each.excess_claims > 0 or each.name)
    ):
        days = slice(
            (each.first - table.calendar.start(0)).days, (each.last - table.calendar.start(0)).days + 1
        )
        surges.append(
            Surge(each.first, each.last, float(divide(each.excess_cost or 0, 365 * daily[days].mean())))
        )
    fitted = np.prod([part.fitted for part in drift.parts if not part.conditions], axis=0)
    by_period = drift.measures["cost"].by_period
    ratio, margin = (np.array(each, float) for each in (by_period.ratio, by_period.upper))
    return Variability(
        float(divide(cells.variance[0, mature].sum(), capped)),
        cap,
        float(divide(large, capped * load)),
        max(1 - 1 / load, 0.0) * bool(large),
        np.resize(table.development.season, 12).tolist(),
        surges,
        events.years,
        bool(surges) or line.startswith("home"),
        np.nan_to_num((ratio / fitted - 1) / (margin - 1), posinf=0, neginf=0).tolist(),
    )
