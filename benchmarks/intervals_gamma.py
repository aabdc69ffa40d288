"""Do 90% intervals hold in every decile of the gamma benchmark, and how wide are they?

    python benchmarks/intervals_gamma.py [SEEDS]

The first three figures are for seed 42 and its 10,000 test rows. The last two are means over seeds from 42
up, each with 400,000 fresh test rows.
"""

import sys

import numpy as np
from intervals_books import decile_coverage, gamma_book, gamma_model, gamma_truth, print_table
from intervals_rivals import PEERS, ours
from scipy.special import gammaincinv


def true_quantiles(model, training, calibration):
    """The floor for any conformal method: the truth, rescaled by the calibration rows' rank."""

    def quantile(X):
        mean, shape = gamma_truth(X)
        return mean / shape * gammaincinv(shape, 0.9)

    factor = np.sort(calibration[1] / quantile(calibration[0]))[9_000]
    return lambda X, level: (0, factor * quantile(X))


METHODS = {
    "parametric": ours(method="parametric"),
    "split": ours(method="split"),
    "locally_weighted": ours(method="locally_weighted"),
    "**distributional**": ours(),
    "distributional, without `fit`": ours(fit=False),
    **PEERS,
    "true quantiles, conformalised": true_quantiles,
}


def measure(seed):
    """For each method, (decile coverage, mean width) on the small test set and on the large one."""
    X, y = gamma_book(50_000, seed)
    model = gamma_model(X, y)
    tests = [(X[40_000:], y[40_000:]), gamma_book(400_000, seed + 1_000)]
    predictions = [model.predict(features) for features, _ in tests]
    for name, method in METHODS.items():
        bounds = method(model, (X[:30_000], y[:30_000]), (X[30_000:40_000], y[30_000:40_000]))
        ends = [bounds(features, 0.9) for features, _ in tests]
        yield (
            name,
            [
                (decile_coverage(predicted, losses, lower, upper), np.mean(upper - lower))
                for predicted, (_, losses), (lower, upper) in zip(predictions, tests, ends, strict=True)
            ],
        )


if __name__ == "__main__":
    runs = [dict(measure(42 + n)) for n in range(int(sys.argv[1]) if sys.argv[1:] else 10)]
    rows = []
    for name in METHODS:
        deciles, width = runs[0][name][0]
        worst = [100 * np.abs(run[name][1][0] - 0.9).max() for run in runs]
        narrower = np.mean([run[name][1][1] / run["parametric"][1][1] - 1 for run in runs])
        first = (
            f"{deciles.mean():.1%}",
            f"{deciles[-1]:.1%}",
            f"{width / runs[0]['parametric'][0][1] - 1:+.1%}",
        )
        rows.append(
            [
                name,
                *first,
                f"{np.mean(worst):.2f} ± {np.std(worst) / len(runs) ** 0.5:.2f}",
                f"{narrower:+.1%}",
            ]
        )
    header = ["Method", "Coverage", "Top decile", "Width against parametric"]
    print_table([*header, "Worst decile's error, points", "Width, all seeds"], rows)
