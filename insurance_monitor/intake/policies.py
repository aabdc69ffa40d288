"""Policy rows: their cover, features and predictions, and the rules they must meet."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.config.book import BookSettings
from insurance_monitor.config.models import target_in
from insurance_monitor.config.tables import PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, earned_exposure, exposure_from_dates
from insurance_monitor.features import PREDICTION, Kind
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.premium import (
    own_premium,
    read_premium,
    set_aside_unusable_premium,
    whole_exposure,
    with_premium_totals,
)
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


def prediction_headers(columns: Mapping[str, str], source: PolicySource) -> dict[str, str]:
    """The header to read for each prediction column. Premium times a target is read from the premium."""
    premium = source.columns.premium or "premium"
    return {name: header if target_in(header) is None else premium for name, header in columns.items()}


def read_predictions(extract: Extract, columns: Mapping[str, str], exposure: pl.Series) -> list[pl.Series]:
    """``columns`` has each one's header as the model names it, and ``exposure`` is each row's whole cover."""
    return [
        extract.numbers(name)
        if (target := target_in(header)) is None
        else (own_premium(extract, name) * target / exposure).fill_nan(None)
        for name, header in columns.items()
    ]


def read_features(extract: Extract, features: Mapping[str, Kind]) -> list[pl.Series]:
    return [column for name, kind in features.items() for column in extract.feature(name, kind)]


def read_pricing(extract: Extract, book: BookSettings, cover: pl.DataFrame) -> list[pl.Series]:
    """The prediction columns, and the premium if there is one."""
    premium = read_premium(extract, cover, needed=book.target_loss_ratio is not None)
    exposure = cover.select(whole_exposure(cover)).to_series()
    return [*read_predictions(extract, book.prediction_columns, exposure), *premium]


def read_policies(
    extract: Extract, book: BookSettings, as_of: date, features: Mapping[str, Kind]
) -> tuple[pl.DataFrame, Reconciliation]:
    """Valid covers begun by ``as_of``, ordered by start date and policy, each with its ``index`` in the extract."""
    filtered_out, later = narrow_to_begun(extract, as_of)
    cover = read_cover(extract)
    validator = validate_cover(
        extract, as_of, features, cover.hstack(pricing := read_pricing(extract, book, cover))
    )
    premium = next((column for column in pricing if column.name == "premium"), None)
    del cover, pricing
    set_aside_unpriced(validator, book)
    order_covers(validator, extract.name)
    rows = priced_rows(validator, book)
    return rows, with_premium_totals(validator.reconcile(filtered_out, later), premium, rows)


def narrow_to_begun(extract: Extract, as_of: date) -> tuple[int, int]:
    """Says how many rows the filter dropped, and how many start later."""
    filtered_out = extract.apply_filter()
    return filtered_out, extract.narrow((read_cover(extract)["start_date"] <= as_of).fill_null(True))


def validate_cover(
    extract: Extract, as_of: date, features: Mapping[str, Kind], cover: pl.DataFrame
) -> RowValidator:
    """Adds the rest of each row to its ``cover``, and applies the rules that hold whatever the model."""
    validator = RowValidator(
        extract, _parsed(extract, as_of, features, cover), "earned exposure", known="start_date"
    )
    validator.set_aside("no policy_id", pl.col("policy_id").is_null())
    validator.set_aside("start or end date missing or unreadable", START.is_null() | END.is_null())
    validator.set_aside("start date is a placeholder", is_placeholder("start_date", as_of))
    validator.set_aside("cover ends before it starts", END < START)
    if "exposure" in validator.rows:
        validator.set_aside("exposure missing or not positive", ~(pl.col("exposure") > 0).fill_null(False))
    if "claim_count" in validator.rows:
        count = pl.col("claim_count")
        whole = count.is_between(0, 1e5) & (count % 1 == 0)  # with a size cap, since each claim becomes a row
        validator.set_aside("claim_count is not a whole number", ~whole.fill_null(False))
    return validator


def set_aside_unpriced(validator: RowValidator, book: BookSettings) -> None:
    set_aside_unusable_premium(validator)
    for name, needed in predictions_needed(book).items():
        validator.set_aside(
            f"predicted {name.removeprefix(PREDICTION)} missing or not positive",
            needed & ~(pl.col(name) > 0).fill_null(False),
        )


def order_covers(validator: RowValidator, file: str) -> None:
    _set_aside_repeated_cover(validator, file)
    validator.reorder(_canonical_order(validator.rows))


def priced_rows(validator: RowValidator, book: BookSettings) -> pl.DataFrame:
    """A prediction that a cover does not need is blank unless it is positive."""
    rows = validator.rows.drop("earned exposure")
    unusable = [column for name in book.prediction_columns if ((column := rows[name]) <= 0).any()]
    return rows.with_columns(column.set(column <= 0, None) for column in unusable)


def predictions_needed(book: BookSettings) -> dict[str, pl.Expr]:
    """For each prediction column, the covers that were sold under a model that names it.

    The first model has those before its first day too, unless its column was plainly never meant for them.
    """
    firsts = [model.in_force_from or date.min for model in book.models]
    terms, needed = list(zip(book.models, firsts, [*firsts[1:], date.max], strict=True)), {}
    for name, header in book.prediction_columns.items():
        own = [pl.lit(False)]
        for model, first, following in terms:
            if any(header in headers for headers in model.columns.values()):
                own.append(pl.col("start_date").is_between(first, following, "left"))
                if model is book.models[0] and model.in_force_from:
                    earlier = pl.col("start_date") < first
                    own.append(earlier & (pl.col(name).filter(earlier).is_not_null().mean() > 0.5))
        needed[name] = pl.any_horizontal(own)
    return needed


def _canonical_order(rows: pl.DataFrame) -> pl.Series:
    """By day and then by id within each, which is ten times as fast as one sort on both."""
    days = rows.select("start_date", "policy_id").rechunk().with_row_index("row").group_by(START)
    return days.agg(pl.col("row").sort_by("policy_id")).sort(START)["row"].explode()


def _parsed(extract: Extract, as_of: date, features: Mapping[str, Kind], cover: pl.DataFrame) -> pl.DataFrame:
    rows = cover.with_columns(extract.key("policy_id"), *read_features(extract, features))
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
    # Any query would first copy every column of a wide table whose chunks do not line up.
    policies = pl.DataFrame(
        [each for each in policies if each.name in ("start_date", "end_date", "exposure")]
    )
    cut, rows = END.clip(upper_bound=as_of), policies.lazy()
    if "exposure" in policies:
        earned = rows.select(cut, earned_exposure(last=as_of))
    else:
        earned = rows.select(START, cut).select(END, exposure=exposure_from_dates())
    return policies.select(START).hstack(earned.collect(engine="streaming").rechunk())


def _set_aside_repeated_cover(validator: RowValidator, file: str) -> None:
    """Renewals and adjustments share an id, but no day may be covered twice."""
    hashes = np.sort(validator.rows["policy_id"].hash().to_numpy())
    repeated = pl.Series(hashes[1:][hashes[1:] == hashes[:-1]])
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
