"""Keep, rebase or replace. Only a refit is the challenge's to decide: any rebase is the indication's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from insurance_monitor.arrays import Flags
from insurance_monitor.modelling.challenger.results import ContestResult, Margin


@dataclass(frozen=True)
class Baseline:
    """The indication, for each measure that it changes: its factor for the book, and the covers in its segments."""

    factors: Mapping[str, float] = field(default_factory=dict)
    segments: Mapping[str, Sequence[Flags]] = field(default_factory=dict)
    annual_cost: float | None = None


@dataclass(frozen=True)
class RefitVerdict:
    """``replace`` names the models to swap, and ``factors`` has the whole book's multiplier for each one to rebase."""

    replace: list[str]
    factors: dict[str, float]

    @property
    def action(self) -> Literal["keep", "rebase", "replace"]:
        return "replace" if self.replace else "rebase" if self.factors else "keep"


def decide(
    results: Mapping[str, ContestResult],
    parts: Collection[str],
    materiality: float,
    factors: Mapping[str, float],
) -> RefitVerdict:
    """Replace what a finalist clearly beats even when rebased, and rebase the rest as the indication says.

    ``parts`` are the measures that the book has a model for. They are judged first, since cost is the noisiest.
    """
    beaten = [measure for measure, result in results.items() if _beats_champion(result.margins, materiality)]
    replace = [measure for measure in beaten if measure in parts] or ["cost"] * ("cost" in beaten)
    superseded = {*replace, *(["severity"] if "cost" in replace else [])}
    return RefitVerdict(
        replace, {name: factors[name] for name in parts if name in factors.keys() - superseded}
    )


def _beats_champion(margins: Mapping[str, Margin], materiality: float) -> bool:
    """On a large book a trifling lead is clear, so it must also be worth half of a material error: a judgement.

    The constant has no say. Where it beats such a finalist, the champion is the worst of the three.
    """
    lead = margins["rebased"]
    return margins["champion"].saved > 0 and lead.result == "win" and lead.worth >= materiality / 2
