"""How far shuffled k-fold flatters a cost model, and how often the gap is beyond its noise.

python -m benchmarks.validation_backtest [BOOKS]
"""

import sys
from datetime import date

import numpy as np

from insurance_monitor.modelling.backtest import backtest
from insurance_monitor.simulation import Scenario, simulate

SCENARIOS = {
    "Short tail, stable": {"tail": "short"},
    "Long tail, stable": {"tail": "long"},
    "Long tail, 7% inflation": {"tail": "long", "inflation": 0.07},
}


def main(books=4):
    print(
        "| BookSettings | Cost score | Walk-forward | Shuffled | Noise of the gap | Beyond noise |\n|---|---|---|---|---|---|"
    )
    for name, settings in SCENARIOS.items():
        simulated = (simulate(Scenario(10_000, **settings), seed) for seed in range(books))
        results = [
            backtest(book.experience(date(2025, 12, 31)), "motor_bi", thread_count=1) for book in simulated
        ]
        for score in ("deviance", "gini", "actual_to_expected"):
            compared = [result.targets["cost"].summary[score] for result in results]
            means = np.mean(
                [(each.walk_forward.mean, each.shuffled.mean, each.noise) for each in compared], axis=0
            )
            figures = " | ".join(f"{mean:.3f}" for mean in means)
            print(
                f"| {name} | {score} | {figures} | {sum(each.beyond_noise for each in compared)} of {books} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
