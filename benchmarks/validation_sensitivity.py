"""How much noise hides a copy of the claim count, by size of book.

python -m benchmarks.validation_sensitivity
"""

from tests.leakage.planted import Planter

BOOKS, NOISES = 10, (0, 0.25, 0.5, 0.75, 1.0, 1.5)


def main():
    print(
        "| Policies a year | "
        + " | ".join(f"SD {noise:g}" for noise in NOISES)
        + " |\n|---|"
        + "---|" * len(NOISES)
    )
    for size in (100, 1_000, 10_000, 100_000):
        caught = dict.fromkeys(NOISES, 0)
        for seed in range(BOOKS):
            planter = Planter(seed, size)
            for noise in NOISES:
                case = planter.feature(planter.counts + planter.rng.normal(0, noise, planter.size))
                caught[noise] += case.flagged().get("outcome_feature") == "fail"
        print(f"| {size:,} | " + " | ".join(f"{count}/{BOOKS}" for count in caught.values()) + " |")


if __name__ == "__main__":
    main()
