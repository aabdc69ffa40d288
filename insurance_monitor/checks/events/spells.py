"""Months in which claims ran far above or below their level, and then came back to it."""

from dataclasses import replace
from datetime import date

import numpy as np

from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.posterior import Posterior, fit
from insurance_monitor.checks.drift.prior import PASSING, Prior
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.periods import Window

# Judgements: a spell is an event if it moved claims this much, on decisive evidence, and is this sure to be over.
LEAST_SIZE, DECISIVE, OVER = np.log(1.2), np.log(1_000), 0.95
LIKELY = 0.2  # a judgement: a month with this chance of being in it is left out too


def find_spells(table: ActualExpected) -> tuple[list[Window], float]:
    """With the standard deviation of a year's weather. Only counts are used, since young amounts can lag a change."""
    history = RecentExperience(table, DriftSettings(), date.min)
    if not (grid := history.grid).size:
        return [], 0.0
    series = Handling(history).allow_for(Portion(history, "frequency"))
    overall = series.level(0).value + 1 or 1.0
    series = replace(series, expected=series.expected * overall, variance=series.variance / overall)
    whole = fit(series, Prior(None, climate="usual"))[1]
    each, spans = whole.changes, []
    ended = (each.kind == PASSING) & (each.stop < grid.size)
    found = [*whole.earlier, *filter(None, [whole.likeliest()])]
    for spell in (n for n in found if ended[n]):  # each is dated afresh, given the others
        fitted = Posterior(whole.data, [n for n in found if n != spell])
        chances = fitted.chances * (ended & (each.paths @ each.paths[spell] > 0))
        if (
            chances.sum() >= OVER
            and abs(fitted.size(spell)) >= LEAST_SIZE
            and fitted.log_factors[spell] >= DECISIVE
        ):
            spans.append(chances @ each.paths >= LIKELY)
    periods = map(np.flatnonzero, spans)
    return [Window(grid.start(each[0]), grid.start(each[-1] + 1)) for each in periods], whole.noise[1]
