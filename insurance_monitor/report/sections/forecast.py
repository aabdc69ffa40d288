"""What renewing the book should cost, what makes that uncertain, and how earlier forecasts fared."""

from collections.abc import Sequence

from insurance_monitor.forecasting.results import Forecast, JudgedForecast, Outlook
from insurance_monitor.report import formats as f
from insurance_monitor.report.pages import Column, Section, Table
from insurance_monitor.report.wording.forecast import BEST_ESTIMATE, CAVEAT, SOURCES, about_sources, total


def outlook(found: Outlook | None, currency: str) -> list[Section]:
    return forecast(found.forecast, currency, found.judged) if found else []


def forecast(made: Forecast | None, currency: str, judged: Sequence[JudgedForecast] = ()) -> list[Section]:
    if not made:
        return []
    money = f.money(currency)
    sources = Table(
        "What makes the forecast uncertain",
        [
            Column("Source", "source"),
            Column("Either way", "width", money),
            Column("Of the forecast", "share", f.percent),
        ],
        [
            {"source": SOURCES[name], "width": width, "share": width / made.expected}
            for name, width in made.sources.items()
        ],
        about_sources(made),
        sheet="Uncertainty in the forecast",
    )
    amounts = {"The model expects": "model", "Forecast": "expected", "Range from": "lower", "to": "upper"}
    perils = Table(
        "Forecast by peril",
        [Column("Peril", "peril"), *(Column(header, key, money) for header, key in amounts.items())],
        [
            vars(each) | {"peril": name}
            for name, each in [*made.perils.items(), ("Total", made)]
            if made.perils
        ],
        "The forecasts add up, and their ranges do not.",
    )
    return [
        Section(
            "What will next year cost?",
            [total(made, currency), f"{BEST_ESTIMATE} {CAVEAT}", perils, sources, _earlier(judged)],
        )
    ]


def _earlier(judged: Sequence[JudgedForecast]) -> Table:
    ratios = {"Forecast": "expected", "Range from": "lower", "to": "upper", "Actual": "actual"}
    columns = [
        Column("Made on", "made_on", f.long_date),
        *(Column(header, key, f.factor) for header, key in ratios.items()),
        Column("Earned", "earned", f.whole_percent),
        Column("Developed", "developed", f.whole_percent),
        Column("Outcome", "outcome"),
    ]
    rows = [
        vars(each) | {"outcome": ("Held" if each.held else "Missed") + " so far" * each.provisional}
        for each in judged
    ]
    note = "On the next twelve months' covers, as multiples of what the model then expected. Ranges are 90%."
    return Table("Earlier forecasts against what happened", columns, rows, note, sheet="Earlier forecasts")
