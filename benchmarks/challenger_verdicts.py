"""How often is the challenger's verdict right on simulated books?

Verdicts are counted with the warm-started arms alone, untuned.
"""

from datetime import date, timedelta

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.settings import in_memory
from insurance_monitor.modelling.challenger import challenge
from insurance_monitor.modelling.challenger.arms import WARM
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.challenge import baseline_of

BOOKS = 4
AS_OF = date(2025, 12, 31)
ONSET = month_end(AS_OF, -18) + timedelta(days=1)
SETTINGS = in_memory(frequency="pred_frequency", severity="pred_severity", trained_through=date(2020, 12, 31))
# Each right verdict, with its book's title, drifts and first seed.
CASES = {
    "keep": ("True model", (), 100),
    "rebase": ("Frequency +50% in a 12% segment", (Drift("segment", ONSET, 1.5),), 200),
    "replace": ("No relativity is true any more", (Drift("ranking", ONSET, 0),), 300),
}
VERDICTS = {
    "Book": TEXT,
    "Right verdict": TEXT,
    "50,000 policies a year, short tail": "d",
    "20,000 a year, long tail": "d",
}


def book(right, policies, tail, number):
    _, drifts, seed = CASES[right]
    return simulate(Scenario(policies, 2019, 7, tail=tail, drifts=drifts), seed + number).experience(AS_OF)


def given(known):
    advised = advise(known, ModelHistory.of(known, SETTINGS.model.trained_through), SETTINGS)
    return advised.table, SETTINGS, baseline_of(advised), advised.segments


def times_right(right, policies, tail, books):
    known, arms = (book(right, policies, tail, number) for number in range(books)), list(WARM.values())
    return sum(challenge(*given(each), lambda: False, arms=arms).verdict.action == right for each in known)


def run(smoke: bool) -> list[Table]:
    if smoke:
        return [
            Table(
                "verdicts", VERDICTS, [["True model", "keep", times_right("keep", 3_000, "short", 1), None]]
            )
        ]
    rows = [
        [title, right, times_right(right, 50_000, "short", BOOKS), times_right(right, 20_000, "long", BOOKS)]
        for right, (title, *_) in CASES.items()
    ]
    return [Table("verdicts", VERDICTS, rows)]
