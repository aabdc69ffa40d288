"""A forecast, and how earlier ones fared, in words."""

from collections.abc import Sequence

from insurance_monitor.findings import Finding
from insurance_monitor.forecasting.results import Forecast, JudgedForecast
from insurance_monitor.report import formats as f

CAVEAT = "A few years of history cannot vouch for a 99.5% figure, and this is no capital model."
SOURCES = {
    "level": "Error in today's level",
    "development": "Error in developing recent claims",
    "trend": "Error in the trend",
    "weather": "Weather, and other swings in a whole year",
    "events": "Storms and other events",
    "large_losses": "Large losses",
    "other_claims": "Chance in all other claims",
    "dependence": "Added because perils move together",
}


def total(made: Forecast, subject: str, currency: str) -> str:
    money = f.money(currency, short=True)
    text = (
        f"{subject} should cost {money(made.expected)} at ultimate, with a {100 * made.level:g}% range of "
        f"{money(made.lower)} to {money(made.upper)}. The model alone expects {money(made.model)}."
    )
    if ratio := made.loss_ratio:
        expected, lower, upper = map(f.percent, ratio.values())
        text += (
            f" On premium of {money(made.premium)}, that is a loss ratio of {expected} ({lower} to {upper})."
        )
    return text


def forecast_findings(judged: Sequence[JudgedForecast]) -> list[Finding]:
    """One forecast in ten should miss, so a miss is a warning and never an alert."""
    return [
        Finding(
            "coverage",
            "forecast",
            "warn",
            f"The forecast of {f.long_date(each.made_on)} missed. Its covers cost {f.factor(each.actual)} times what the "
            f"model expected, against a 90% range of {f.factor(each.lower)} to {f.factor(each.upper)}.",
        )
        for each in judged
        if not each.held and not each.provisional
    ]
