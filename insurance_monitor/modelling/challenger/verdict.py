"""Keep, rebase or replace."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from insurance_monitor.modelling.challenger.results import ContestResult, Margin, RebasingFactor


@dataclass(frozen=True)
class RefitVerdict:
    """``replace`` names the models to swap, and ``factors`` the multiplier for each one to rebase."""

    replace: list[str]
    factors: dict[str, float]
    materiality: float

    @property
    def action(self) -> Literal["keep", "rebase", "replace"]:
        return "replace" if self.replace else "rebase" if self.factors else "keep"


def decide(results: Mapping[str, ContestResult], parts: Collection[str], materiality: float) -> RefitVerdict:
    """Replace what a finalist clearly beats even when rebased; else rebase what is clearly and materially off.

    ``parts`` are the measures that the book has a model for. They are judged first, since cost is the noisiest.
    """
    beaten = [measure for measure, result in results.items() if _beats_all(result.margins, materiality)]
    replace = [measure for measure in beaten if measure in parts] or ["cost"] * ("cost" in beaten)
    off = [measure for measure, result in results.items() if _is_off(result.level, materiality)]
    off = [measure for measure in off if measure in parts] or ["cost"] * ("cost" in off and not replace)
    superseded = {*replace, *(["severity"] if "cost" in replace else [])}
    factors = {measure: results[measure].level.factor for measure in off if measure not in superseded}
    return RefitVerdict(replace, factors, materiality)


def _beats_all(margins: Mapping[str, Margin], materiality: float) -> bool:
    """On a large book a trifling lead is clear, so it must also be worth half of a material error: a judgement."""
    lead, ahead = margins["rebased"], all(margin.saved > 0 for margin in margins.values())
    return ahead and lead.result == "win" and lead.worth >= materiality / 2


def _is_off(level: RebasingFactor, materiality: float) -> bool:
    return not level.lower <= 1 <= level.upper and abs(level.factor - 1) >= materiality
