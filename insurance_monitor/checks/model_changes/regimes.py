"""Which accidents belong to the world that the current model was made for.

A rebase answers a change in claims. Against the rebased model, the claims from before that change look
too few or too many, and to count them would undo the rebase.
"""

from datetime import date, timedelta

import numpy as np

from insurance_monitor.arrays import EPOCH, Floats, divide, sum_by
from insurance_monitor.development import ActualExpected
from insurance_monitor.models.history import ModelHistory, Stage

PREDECESSORS, GROUPS = 6, 8  # size caps
EVIDENCE = (
    4.5  # derived: the log likelihood ratio of three standard errors, just short of what opens an alert
)
CONTRADICTION = 2.0  # derived: that of two, so a right change is doubted in at most one run in forty
MONTHLY_NOISE = 0.03  # a judgement: how far a month strays from a right model, however large the book


def regime_start(
    table: ActualExpected, history: ModelHistory, measure: str, day: date = date.max
) -> date | None:
    """The day on which claims turned from an earlier model to the one in force on ``day``, if they did.

    It is the end of the run of months that most favours the earlier model: Page's (1954) cumulative sum of
    the log likelihood ratio. It is no later than the change of model, since that is when the team expected
    it. There is none if the claims since then still favour the earlier model, for then the change was wrong.
    """
    *earlier, current = history.stages_to(measure, day)
    if not earlier or measure not in table.measures:
        return None
    step, edges = 1 if table.experience.dated else 12, table.calendar.edges[:-1]
    changed = int(np.searchsorted(edges[::step], (current.since - EPOCH).days))
    starts = []
    for stage in earlier[-PREDECESSORS:]:
        favour = sum_by(step, _log_likelihood_ratios(table, history, measure, stage))
        total = np.append(0, np.cumsum(favour))
        runs = (total - np.minimum.accumulate(total))[: changed + 1]
        if runs[best := int(np.argmax(runs))] > EVIDENCE and favour[best:].sum() < CONTRADICTION:
            starts.append(min(best, len(favour) - 1) * step)
    return EPOCH + timedelta(int(edges[max(starts)])) if starts else None


def _log_likelihood_ratios(
    table: ActualExpected, history: ModelHistory, measure: str, earlier: Stage
) -> Floats:
    """By month, Σ [A log r − E (r − 1)] / φ over groups of covers, where r is the earlier model over this one.

    This is the quasi-Poisson likelihood (Wedderburn, 1974), with a dispersion φ that grows with E.
    """
    moves = np.log(
        history.of_stage(measure, earlier)[: table.experience.covers.height]
        / table.experience.covers[measure].to_numpy()
    )
    least, most = np.quantile(moves[:: len(moves) // 20_000 + 1], [0.001, 0.999])
    group = np.clip((moves - least) * (GROUPS / (most - least + 0.01)), 0, GROUPS - 1).astype(np.int8)
    logs = divide(np.bincount(group, moves, GROUPS), np.bincount(group, None, GROUPS))[:, None]
    cells = table.cells(measure, group, GROUPS)  # type: ignore[arg-type]
    dispersion = (
        max(float(divide(cells.variance.sum(), cells.actual.sum())), 1e-9) + MONTHLY_NOISE**2 * cells.expected
    )
    return ((cells.actual * logs - cells.expected * np.expm1(logs)) / dispersion).sum(axis=0)
