"""A forecast, and how earlier ones fared, in words."""

from collections.abc import Sequence

from insurance_monitor.findings import Finding
from insurance_monitor.forecasting.results import Forecast, JudgedForecast
from insurance_monitor.report import formats as f

CAVEAT = (
    "This is no capital model: a few years of history cannot vouch for a remote figure, such as one at 99.5%."
)
BEST_ESTIMATE = (
    "The forecast counts every movement in claims, even one too small to call for a change in prices, so it can "
    "differ from the model by more or less than the indicated change."
)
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


def total(made: Forecast, currency: str, file: str | None = None) -> str:
    """For the covers in a ``file``, or else for renewing the book."""
    money = f.money(currency, short=True)
    subject = f"The covers in {file}" if file else "One more year of the covers in force"
    text = (
        f"{subject} should cost {money(made.expected)} at ultimate, with a {100 * made.level:g}% range of "
        f"{money(made.lower)} to {money(made.upper)}. The model alone expects {money(made.model)}."
    )
    if ratio := made.loss_ratio:
        expected, lower, upper = map(f.percent, ratio.values())
        premium = "their premium" if file else "those covers' present premiums"
        text += f" On {premium} of {money(made.premium)}, that is a loss ratio of {expected} ({lower} to {upper})."
        text += " Some were sold before any recent change in rates, so the newest business can differ." * (
            not file
        )
    return text


def about_sources(made: Forecast) -> str:
    return (
        "Each figure is half the width that the range would have from that source alone. The sources partly offset "
        "one another, so they do not add up."
    ) + " The book's history has too few storms or other events for them to widen this range." * (
        not made.sources["events"]
    )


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
