"""Policy rows: their cover, features and predictions, and the rules they must meet."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from insurance_monitor.config.tables import PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, earned_exposure, exposure_from_dates
from insurance_monitor.features import PREDICTION, Kind
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.row_validation import Reconciliation, RowValidator, is_placeholder
from insurance_monitor.tabular import values

START, END = pl.col("start_date"), pl.col("end_date")


def has_cover_dates(extract: Extract) -> bool:
    return "start_date" in extract and not values.holds_years(extract.raw("start_date"))


def read_cover(extract: Extract) -> pl.DataFrame:
    """``start_date`` and ``end_date``, and ``exposure`` where the dates do not settle it."""
    source = extract.source
    assert isinstance(source, PolicySource)
    if "start_date" not in extract:
        year = pl.lit(extract.dates("year").dt.year())
        cover = pl.select(start_date=pl.date(year, 1, 1), end_date=pl.date(year, 12, 31))
    else:
        extract.require(["end_date"])
        cover = pl.DataFrame([extract.dates("start_date"), extract.dates("end_date", "end")])
        cover = cover.with_columns(END - pl.duration(days=1)) if source.end_date_exclusive else cover
    # Beside dates, a column that is merely called "exposure" may be a sum insured.
    if source.columns.exposure or ("exposure" in extract and not has_cover_dates(extract)):
        return cover.with_columns(extract.numbers("exposure"))
    return cover


def is_prediction(name: str) -> bool:
    return name in PREDICTIONS or name.startswith(PREDICTION)


def read_rating(extract: Extract, features: Mapping[str, Kind]) -> list[pl.Series]:
    """The prediction columns and the features."""
    predictions = [extract.numbers(name) for name in extract.headers if is_prediction(name)]
    return predictions + [column for name, kind in features.items() for column in extract.feature(name, kind)]


def read_policies(
    extract: Extract, as_of: date, features: Mapping[str, Kind], predicted: Mapping[str, pl.Expr]
) -> tuple[pl.DataFrame, Reconciliation]:
    """Valid covers begun by ``as_of``, ordered by start date and policy, each with its ``index`` in the extract.

    ``predicted`` gives the covers that need each prediction column. The others may leave it blank.
    """
    extract.require(["policy_id"], ["start_date", "year"])
    filtered_out = extract.apply_filter()
    later = extract.narrow((read_cover(extract)["start_date"] <= as_of).fill_null(True))
    validator = RowValidator(
        extract, _parsed(extract, as_of, features), "earned exposure", known="start_date"
    )

    validator.set_aside("no policy_id", pl.col("policy_id").is_null())
    validator.set_aside("start or end date missing or unreadable", START.is_null() | END.is_null())
    validator.set_aside("start date is a placeholder", is_placeholder("start_date", as_of))
    validator.set_aside("cover ends before it starts", END < START)
    for name, needed in ({"exposure": pl.lit(True)} | dict(predicted)).items():
        if name in validator.rows:
            what = name if name == "exposure" else f"predicted {name.removeprefix(PREDICTION)}"
            validator.set_aside(
                f"{what} missing or not positive", needed & ~(pl.col(name) > 0).fill_null(False)
            )
    if "claim_count" in validator.rows:
        count = pl.col("claim_count")
        whole = count.is_between(0, 1e5) & (count % 1 == 0)  # with a size cap, since each claim becomes a row
        validator.set_aside("claim_count is not a whole number", ~whole.fill_null(False))
    _set_aside_repeated_cover(validator, extract.name)

    validator.reorder(_canonical_order(validator.rows))
    rows = validator.rows.drop("earned exposure")
    unusable = [column for name in predicted if ((column := rows[name]) <= 0).any()]
    return rows.with_columns(column.set(column <= 0, None) for column in unusable), validator.reconcile(
        filtered_out, later
    )


def _canonical_order(rows: pl.DataFrame) -> pl.Series:
    """By day and then by id within each, which is ten times as fast as one sort on both."""
    by_day = rows.select("start_date", "policy_id").with_row_index("row")[rows["start_date"].arg_sort()]
    days = by_day.group_by(START.set_sorted(), maintain_order=True).agg(pl.col("row").sort_by("policy_id"))
    return days["row"].explode()


def _parsed(extract: Extract, as_of: date, features: Mapping[str, Kind]) -> pl.DataFrame:
    rows = read_cover(extract).with_columns(extract.key("policy_id"), *read_rating(extract, features))
    if "claim_count" in extract:
        rows = rows.with_columns(extract.numbers("claim_count"))
    if "priced_at" in extract:
        rows = rows.with_columns(extract.dates("priced_at"))
        if not has_cover_dates(extract):  # such cover may have begun on any day of its year
            priced = pl.col("priced_at")
            rows = rows.with_columns(
                priced_at=pl.when(priced.is_between(START, END)).then(START).otherwise(priced)
            )
    return rows.with_columns(earned_by(rows, as_of)["exposure"].alias("earned exposure"))


def earned_by(policies: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """Cover cut at ``as_of``. An end date after it, which could still change, leaves no trace."""
    cut = END.clip(upper_bound=as_of)
    if "exposure" in policies:
        return policies.select(START, cut, earned_exposure(last=as_of))
    return policies.select(START, cut).with_columns(exposure=exposure_from_dates())


def _set_aside_repeated_cover(validator: RowValidator, file: str) -> None:
    """Renewals and adjustments share an id, but no day may be covered twice."""
    hashes = validator.rows["policy_id"].hash().sort()
    repeated = hashes.filter(hashes == hashes.shift(1))
    if repeated.is_empty():
        return
    shared = validator.rows.filter(validator.rows["policy_id"].hash().is_in(repeated.implode()))
    content = [name for name in shared.columns if name not in ("index", "policy_id", "start_date")]
    shared = shared.sort("policy_id", "start_date", *content, "index")
    follows = pl.col("policy_id") == pl.col("policy_id").shift(1)
    verdicts = shared.select(
        "index",
        follows=follows,
        copy=follows
        & pl.all_horizontal(pl.nth(n).eq_missing(pl.nth(n).shift(1)) for n in range(1, shared.width)),
        overlap=follows & (START <= END.cum_max().over("policy_id").shift(1)),
        by_a_day=follows & (END.shift(1) == START),
    )
    if verdicts["by_a_day"].sum() > max(verdicts["follows"].sum() / 2, 2):  # a judgement: most, and not a few
        raise InputError(
            f"{file}: renewals start on the day that the cover before ends, so `end_date` seems to be the first day "
            "without cover. Set end_date_exclusive = true under [policies]."
        )
    for reason, verdict in (
        ("duplicate row", "copy"),
        ("overlaps other cover with the same policy_id", "overlap"),
    ):
        validator.set_aside(reason, pl.col("index").is_in(verdicts.filter(verdict)["index"].implode()))
