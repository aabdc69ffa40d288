"""How often is the challenger's verdict right, on simulated books whose truth is known?

python benchmarks/challenger_verdicts.py [--books 10] [--policies 50000] [--tail short] [--months 18] [--full]

Each change begins ``months`` before the as-of date. Without `--full`, only the warm-started arms run,
untuned. With it, the challenge is the default one, and its time is the default's.
"""

import argparse
import time
from collections import Counter
from datetime import date, timedelta

from insurance_monitor.config.book import BookSettings
from insurance_monitor.modelling.challenger import challenge
from insurance_monitor.modelling.challenger.arms import ARMS, WARM
from insurance_monitor.periods import month_end
from insurance_monitor.simulation import Drift, Scenario, simulate

AS_OF = date(2025, 12, 31)
CASES = {
    "keep": ("True model", None, 1),
    "rebase": ("Frequency +15%", "frequency", 1.15),
    "replace": ("Electric cars' frequency +50%", "segment", 1.5),
}
SETTINGS = BookSettings(
    name="simulated",
    policies={"source": "unread.parquet"},
    claims={"source": "unread.parquet"},
    model={"frequency": "pred_frequency", "severity": "pred_severity", "trained_through": date(2020, 12, 31)},
)


def challenged(options, kind, size, seed):
    drifts = (Drift(kind, month_end(AS_OF, -options.months) + timedelta(days=1), size),) if kind else ()
    experience = simulate(
        Scenario(options.policies, 2019, 7, tail=options.tail, drifts=drifts), seed
    ).experience(AS_OF)
    start, arms = time.monotonic(), ARMS if options.full else list(WARM.values())
    result = challenge(
        experience, SETTINGS, lambda: options.full and time.monotonic() < start + 60, arms=arms
    )
    return (
        result.verdict.action,
        result.figures.contests["frequency"].margins["rebased"].multiple,
        time.monotonic() - start,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, default in {"books": 10, "policies": 50_000, "tail": "short", "months": 18}.items():
        parser.add_argument(f"--{name}", default=default, type=type(default))
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()
    print(
        "| BookSettings | Right verdict | Verdicts | Frequency margin, in noises | Seconds a book |\n|---|---|---|---|---|"
    )
    for n, (right, (title, kind, size)) in enumerate(CASES.items(), 1):
        if right in options.cases:
            verdicts, margins, seconds = zip(
                *(challenged(options, kind, size, 100 * n + seed) for seed in range(options.books)),
                strict=True,
            )
            counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
            print(
                f"| {title} | {right} | {counts} | {min(margins):.1f} to {max(margins):.1f} | "
                f"{sum(seconds) / len(seconds):.0f} |",
                flush=True,
            )
