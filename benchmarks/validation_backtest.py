"""How far does shuffled k-fold flatter a cost model on simulated books, and how often is the gap beyond noise?"""

from datetime import date

import numpy as np

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.modelling.backtest import backtest
from insurance_monitor.simulation import Scenario, simulate

SCENARIOS = {
    "Short tail, stable": {"tail": "short"},
    "Long tail, stable": {"tail": "long"},
    "Long tail, 7% inflation": {"tail": "long", "inflation": 0.07},
}
SCORES = {"deviance": "Deviance", "gini": "Gini", "actual_to_expected": "Actual / expected"}
GAPS = {
    "Book": TEXT,
    "Cost score": TEXT,
    "Walk-forward": ".4g",
    "Shuffled": ".4g",
    "Noise of the gap": ".2g",
    "Books beyond noise": "d",
}


def run(smoke: bool) -> list[Table]:
    policies, books, parameters = (1_000, 1, {"iterations": 5}) if smoke else (10_000, 4, {})
    rows = []
    for name, changes in list(SCENARIOS.items())[: 1 if smoke else None]:
        known = (
            simulate(Scenario(policies, **changes), n).experience(date(2025, 12, 31)) for n in range(books)
        )
        results = [backtest(each, "motor_bi", thread_count=1, **parameters) for each in known]
        for score, title in SCORES.items():
            compared = [result.targets["cost"].summary[score] for result in results]
            means = np.mean(
                [(each.walk_forward.mean, each.shuffled.mean, each.noise) for each in compared], 0
            )
            rows.append([name, title, *means, sum(each.beyond_noise for each in compared)])
    return [Table("gaps", GAPS, rows)]
