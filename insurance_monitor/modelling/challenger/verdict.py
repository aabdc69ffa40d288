"""Keep, rebase or replace."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Verdict:
    """``replace`` names the models to swap, and ``factors`` the multiplier for each one to rebase."""

    action: Literal["keep", "rebase", "replace"]
    reason: str
    replace: list[str] = field(default_factory=list)
    factors: dict[str, float] = field(default_factory=dict)


def decide(results: Mapping[str, Mapping[str, Any]], parts: Collection[str], materiality: float) -> Verdict:
    """Replace what a finalist clearly beats even when rebased; else rebase what is clearly and materially off.

    Args:
        results: For each measure, its finalist's ``margins`` and the champion's ``level``.
        parts: The measures that the book has a model for. They are judged first, since cost is the noisiest.
    """
    beaten = [measure for measure, result in results.items() if _beats_all(result["margins"], materiality)]
    replace = [measure for measure in beaten if measure in parts] or [
        measure for measure in beaten if measure == "cost"
    ]
    off = [measure for measure, result in results.items() if _is_off(result["level"], materiality)]
    off = [measure for measure in off if measure in parts] or [
        measure for measure in off if measure == "cost" and not replace
    ]
    superseded = {*replace, *(["severity"] if "cost" in replace else [])}
    factors = {measure: results[measure]["level"]["factor"] for measure in off if measure not in superseded}

    sentences = [
        f"A refit of {measure} beats the model even after rebasing, by "
        f"{results[measure]['margins']['rebased']['multiple']:.1f} times the noise."
        for measure in replace
    ] or ["No refit beats the rebased model by a clear and material margin."]
    sentences += [
        f"Actual {measure} is {abs(factor - 1):.1%} {'above' if factor > 1 else 'below'} the model's."
        for measure, factor in factors.items()
    ]
    if not replace and not factors:
        sentences.append(
            f"The model's level is within noise, or within {100 * materiality:g}%, of the claims."
        )
    return Verdict(
        "replace" if replace else "rebase" if factors else "keep", " ".join(sentences), replace, factors
    )


def _beats_all(margins: Mapping[str, Mapping[str, Any]], materiality: float) -> bool:
    """On a large book a trifling lead is clear, so it must also be worth half of a material error."""
    lead = margins["rebased"]
    return (
        lead["result"] == "win"
        and lead["worth"] >= materiality / 2
        and all(margin["saved"] > 0 for margin in margins.values())
    )


def _is_off(level: Mapping[str, float], materiality: float) -> bool:
    return not level["lower"] <= 1 <= level["upper"] and abs(level["factor"] - 1) >= materiality
