"""Processor time of one drift run on a simulated book: python benchmarks/drift_speed.py POLICIES_A_YEAR"""

import sys
import tracemalloc
from datetime import date
from time import process_time

from insurance_monitor.checks.drift import detect_drift, plain_segments
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.simulation import Scenario, simulate

if __name__ == "__main__":
    known = simulate(Scenario(int(sys.argv[1]), years=10)).experience(date(2026, 12, 31))
    print(
        "| Policies | Plain segments, s | Checks, s | Figures, s | Extra memory, MB |\n|---|---|---|---|---|"
    )
    for _ in range(2):  # the first pass pays for late imports
        start = process_time()
        segments = plain_segments(known.features)
        banded = process_time()
        result = detect_drift(known, DriftSettings(), trained_through=date(2018, 12, 31), segments=segments)
        checked = process_time()
        result.figures()
    seconds = banded - start, checked - banded, process_time() - checked
    tracemalloc.start()
    detect_drift(known, DriftSettings(), trained_through=date(2018, 12, 31), segments=segments).figures()
    cells = [f"{part:.2f}" for part in seconds] + [f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"]
    print(f"| {known.covers.height:,} | " + " | ".join(cells) + " |")
