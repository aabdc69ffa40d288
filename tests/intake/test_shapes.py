"""Policies and claims in the shapes that insurers keep them."""

from contextlib import nullcontext
from datetime import date, timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.experience import earned_exposure, exposure_from_dates
from insurance_monitor.pipeline.books import open_book
from rigs.books import YEAR_END, make_book, small_book

POLICIES = """\
policy_id,start_date,end_date,peril,f,s
1,2020-01-01,2020-06-30,water,0.1,100
1,2020-07-01,2020-12-31,water,0.2,100
1,2021-01-01,2023-12-31,water,0.3,100
01,2020-01-01,9999-12-31,fire,0.4,100
"""
CLAIM_HEADER = "claim_id,policy_id,accident_date,report_date,valuation_date,incurred,status\n"
CLAIM = "A,1,2020-08-01,2020-08-02,2020-08-02,10,open\nA,1,2020-08-01,2020-08-02,2020-09-01,20,closed\n"


def pull(
    folder,
    policies=POLICIES,
    claims=CLAIM_HEADER + CLAIM,
    on_policies="",
    on_claims="",
    as_of=date(2021, 12, 31),
):
    (folder / "p.csv").write_text(policies)
    (folder / "c.csv").write_text(claims)
    (folder / "monitor.toml").write_text(
        f'name = "b"\n[model]\nfrequency = "f"\nseverity = "s"\ntrained_through = 2019-12-31\n'
        f'[policies]\nsource = "p.csv"\n{on_policies}\n[claims]\nsource = "c.csv"\n{on_claims}\n'
    )
    return open_book(folder).pull(as_of)


def set_aside(pulled, table):
    return pulled.reconciliations[table == "claims"].set_aside.select("row", "reason").rows()


def test_a_claim_belongs_to_the_cover_in_force_on_its_accident_date(tmp_path):
    later = "B,1.0,2021-05-01,2021-05-01,2021-05-01,5,open\nC,01,2021-06-01,2021-06-01,2021-06-01,5,open\n"
    snapshot = pull(tmp_path, claims=CLAIM_HEADER + CLAIM + later).snapshot
    assert snapshot.policies["frequency"].gather(snapshot.claims["cover"]).to_list() == [0.2, 0.3, 0.4]


def test_long_and_open_ended_terms_earn_only_to_the_as_of_date(tmp_path):
    snapshot = pull(tmp_path).snapshot
    exposure = snapshot.experience(snapshot.policies.select("frequency")).covers["exposure"]
    assert exposure.to_list() == pytest.approx([2, 0.5, 0.5, 1], abs=0.005)


def test_each_bad_policy_row_is_set_aside_with_its_row_and_reason(tmp_path):
    bad = [
        ("1,2020-01-01,2020-06-30,water,0.1,100", "duplicate row"),
        (",2020-01-01,2020-12-31,water,0.1,100", "no policy_id"),
        ("2,2020-02-30,2020-12-31,water,0.1,100", "start or end date missing or unreadable"),
        ("3,1900-01-01,2020-12-31,water,0.1,100", "start date is a placeholder"),
        ("4,2020-05-01,2020-04-01,water,0.1,100", "cover ends before it starts"),
        ("5,2020-01-01,2020-12-31,water,0,100", "predicted frequency missing or not positive"),
        ("6,2020-01-01,2020-12-31,water,0.1,NaN", "predicted severity missing or not positive"),
        ("1,2021-03-01,2021-04-30,water,0.1,100", "overlaps other cover with the same policy_id"),
        ("1,2021-06-01,2021-07-31,water,0.1,100", "overlaps other cover with the same policy_id"),
    ]
    pulled = pull(tmp_path, POLICIES + "".join(f"{row}\n" for row, _ in bad))
    assert set_aside(pulled, "policies") == [(6 + n, reason) for n, (_, reason) in enumerate(bad)]
    assert pulled.snapshot.policies.height == 4


def test_bad_claim_rows_are_set_aside_and_the_amounts_reconcile(tmp_path):
    bad = [
        ("A,1,2020-08-01,2020-08-02,2020-09-01,20,closed", "duplicate row"),
        ("B,9,2020-08-01,2020-08-02,2020-09-01,1,open", "no usable policy has this policy_id"),
        ("C,1,2019-08-01,2020-08-02,2020-09-01,2,open", "accident outside the policy's cover"),
        ("D,1,2020-08-01,2020-08-02,2020-07-01,4,open", "valued before the accident"),
        ("E,1,2020-08-01,2020-07-02,2020-09-01,8,open", "reported before the accident"),
        ("F,1,2020-08-01,2020-08-02,2020-09-01,lots,open", "unreadable incurred"),
        ("G,1,2020-08-01,2020-08-02,2020-09-01,,open", "no incurred"),
    ]
    pulled = pull(tmp_path, claims=CLAIM_HEADER + CLAIM + "".join(f"{row}\n" for row, _ in bad))
    assert set_aside(pulled, "claims") == [(4 + n, reason) for n, (_, reason) in enumerate(bad)]
    account = pulled.reconciliations[1].to_json()
    assert (account["read"], account["used"], account["set_aside"]) == (9, 2, 7)
    assert (account["amount_read"], account["amount_used"], account["amount_set_aside"]) == (65, 30, 35)


def test_a_reopened_claim_and_several_movements_on_one_day(tmp_path):
    more = "A,1,2020-08-01,2020-08-02,2020-10-01 16:00,25,Reopened\nA,1,2020-08-01,2020-08-02,2020-10-01 09:00,90,open\n"
    positions = pull(tmp_path, claims=CLAIM_HEADER + CLAIM + more).snapshot.positions
    assert positions.select("incurred", "open").rows() == [(10, True), (20, False), (25, True)]


def test_a_filter_gives_one_extract_a_book_per_peril(tmp_path):
    assert pull(tmp_path, on_policies='filter = { peril = "Water" }').snapshot.policies.height == 3
    with pytest.raises(InputError, match="Did you mean 'water'"):
        pull(tmp_path, on_policies='filter = { peril = ["watr"] }')


def test_exclusive_end_dates_are_noticed_and_then_read_by_setting(tmp_path):
    rows = "".join(f"{n},{y}-01-01,{y + 1}-01-01,water,0.1,100\n" for n in range(5) for y in (2020, 2021))
    policies = POLICIES.splitlines(keepends=True)[0] + rows
    with pytest.raises(InputError, match="end_date_exclusive"):
        pull(tmp_path, policies)
    assert pull(tmp_path, policies, on_policies="end_date_exclusive = true").snapshot.policies["end_date"][
        0
    ] == date(2020, 12, 31)


@pytest.mark.parametrize(
    "claims",
    [
        "policy_id,accident_date,incurred\n1,2020-08-01,10\n",
        CLAIM_HEADER
        + "A,1,2020-08-01,2020-08-02,2021-12-31,10,closed\nB,1,2020-08-01,2020-08-02,2021-12-31,10,closed\n",
        CLAIM_HEADER
        + "A,1,2020-08-01,2020-08-02,2020-09-01,10,open\nB,1,2020-08-01,2020-08-02,2021-03-01,10,closed\n",
    ],
)
def test_claims_without_a_history_are_never_silently_ultimate(tmp_path, claims):
    with pytest.raises(ConfigError, match="final = true"):
        pull(tmp_path, claims=claims)
    assert pull(tmp_path, claims=claims, on_claims="final = true").snapshot.final


def test_year_only_data_with_claim_counts_on_the_policies(tmp_path):
    policies = "policy_id,year,exposure,n,f,s\n1,2020,0.5,3,0.1,100\n1,2021,1,0,0.1,100\n1,2022,1,1,0.1,100\n"
    settings = {
        "on_policies": 'columns.claim_count = "n"',
        "on_claims": "final = true",
        "as_of": date(2022, 6, 30),
    }
    snapshot = pull(tmp_path, policies, "policy_id,accident_year,incurred\n1,2020,50\n", **settings).snapshot
    assert (snapshot.cut_off, snapshot.dated) == (date(2021, 12, 31), False)
    assert snapshot.policies["exposure"].to_list() == [0.5, 1]
    assert sorted(snapshot.positions["incurred"]) == [0, 0, 50]


def test_a_year_only_claim_on_an_adjusted_policy_goes_to_the_longest_cover_and_says_so(tmp_path):
    pulled = pull(
        tmp_path, claims="policy_id,accident_year,incurred\n1,2020,5\n1,2021,5\n", on_claims="final = true"
    )
    assert pulled.snapshot.policies["frequency"].gather(pulled.snapshot.claims["cover"]).to_list() == [
        0.2,
        0.3,
    ]
    assert pulled.reconciliations[1].notes[0].startswith("1 claims have only a year")


def test_every_missing_column_is_reported_at_once(tmp_path):
    with pytest.raises(
        InputError, match=r"(?s)no column 'perl'. Did you mean 'peril'.*accident_date or accident_year"
    ):
        pull(tmp_path, claims="policy_id,incurred\n1,5\n", on_policies='features = ["perl"]')


def test_an_unknown_setting_suggests_the_right_one(tmp_path):
    with pytest.raises(ConfigError, match=r"claims: unknown key 'finale'. Did you mean 'final'"):
        pull(tmp_path, on_claims="finale = true")
    with pytest.raises(ConfigError, match=r"(?s)'featurs'.*policies.decimal.*'finale'"):
        pull(tmp_path, on_policies="featurs = []\ndecimal = 1", on_claims="finale = true")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return make_book(tmp_path_factory.mktemp("clean")).pull(YEAR_END).snapshot


def movements():
    return small_book().claims.with_columns(
        (
            pl.col("paid", "incurred") - pl.col("paid", "incurred").shift(1, fill_value=0).over("claim_id")
        ).round(2)
    )


def test_transactions_give_the_same_positions(tmp_path, clean):
    shape = [('"claims.parquet"', '"claims.parquet"\nshape = "transactions"')]
    book = make_book(tmp_path, claims=movements().sample(fraction=1, shuffle=True, seed=0), edits=shape)
    assert book.pull(YEAR_END).snapshot.positions.equals(clean.positions)


def test_transactions_read_as_positions_are_refused(tmp_path):
    with pytest.raises(InputError, match='shape = "transactions"'):
        make_book(tmp_path, claims=movements()).pull(YEAR_END)


def test_paid_plus_outstanding_less_recoveries_is_incurred(tmp_path, clean):
    claims = small_book().claims.with_columns(
        outstanding=pl.col("incurred") - pl.col("paid"), paid=pl.col("paid") + 7, salvage=7
    )
    book = make_book(tmp_path, '[claims.columns]\nrecovered = "salvage"\n', claims=claims.drop("incurred"))
    assert book.pull(YEAR_END).snapshot.positions["incurred"].to_list() == pytest.approx(
        clean.positions["incurred"].to_list()
    )


def test_final_claims_count_from_their_report_whenever_they_were_settled(tmp_path, clean):
    settled = small_book().claims.unique("claim_id", keep="last")
    book = make_book(tmp_path, claims=settled, edits=[('"claims.parquet"', '"claims.parquet"\nfinal = true')])
    assert book.pull(YEAR_END).snapshot.claims["report_date"].equals(clean.claims["report_date"])


def test_the_snapshot_is_the_simulated_truth(clean):
    truth = small_book().experience(YEAR_END)
    experience = clean.experience(clean.policies.select("frequency"))
    assert experience.covers["exposure"].to_list() == pytest.approx(truth.covers["exposure"].to_list())
    columns = ["cover", "accident_date", "report_date", "incurred", "open"]
    assert experience.latest.select(columns).sort(columns).equals(truth.latest.select(columns).sort(columns))


@given(
    st.dates(date(2015, 1, 1), date(2025, 1, 1)),
    st.integers(0, 1500),
    st.sets(st.integers(-400, 2000), max_size=6),
)
def test_earned_exposure_adds_up_across_any_cut(start, days, cuts):
    cover = pl.DataFrame({"start_date": [start], "end_date": [start + timedelta(days)]}).with_columns(
        exposure=exposure_from_dates()
    )
    edges = [start + timedelta(day) for day in sorted({-500, *cuts, 2500})]
    parts = [
        cover.select(earned_exposure(first, last - timedelta(1))).item() for first, last in pairwise(edges)
    ]
    assert sum(parts) == pytest.approx(cover["exposure"][0])


def test_an_annual_policy_has_an_exposure_of_one_whenever_it_starts():
    cover = pl.select(start_date=pl.date_range(date(1950, 1, 1), date(2090, 1, 1)))
    start = pl.col("start_date").dt
    cover = cover.with_columns(
        end_date=pl.date(start.year() + 1, start.month(), 1) + pl.duration(days=start.day() - 2)
    )
    assert (cover.select(exposure_from_dates()).to_series() == 1).all()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("£10,£0", "€20,€0", "'incurred' are marked £ and others €"),
        ("10 USD,0", "(A$20),0", r"marked A\$ and others USD"),
        ("£10,€5", "£20,€5", "'incurred' and 'paid' are marked £ and others €"),
        ("£10,0", "GBP 20,0", None),
        ("$10,0", "US$20,0", None),
    ],
)
def test_amounts_in_two_currencies_are_refused(tmp_path, first, second, message):
    claims = f"policy_id,accident_date,incurred,paid\n1,2020-08-01,{first}\n1,2020-09-01,{second}\n"
    with pytest.raises(InputError, match=f"c.csv.*{message}") if message else nullcontext():
        assert (
            pull(tmp_path, claims=claims, on_claims="final = true").snapshot.positions["incurred"].sum() == 30
        )


def test_predictions_in_two_currencies_are_refused(tmp_path):
    with pytest.raises(InputError, match="marked £ and others €"):
        pull(tmp_path, POLICIES.replace("0.1,100", "0.1,£100").replace("0.2,100", "0.2,€100"))


@pytest.mark.parametrize(
    ("odd", "is_code"), [("2A", True), ("XX", True), ("unknown", False), ("#REF!", False)]
)
def test_a_few_codes_among_whole_numbers_make_the_feature_text(tmp_path, odd, is_code):
    rows = "".join(f"{n},2020-01-01,2020-12-31,{n % 95 + 1 if n else odd},0.1,100\n" for n in range(500))
    policies = POLICIES.splitlines(keepends=True)[0] + rows
    area = pull(tmp_path, policies, on_policies='features = ["peril"]').snapshot.features["peril"]
    assert (area.dtype == pl.Enum, area[0]) == (is_code, odd if is_code else None)
