"""Files as people save them give the snapshot that clean ones do."""

from datetime import date

import polars as pl
import pytest
from openpyxl import Workbook

from insurance_monitor.config.tables import ClaimSource
from insurance_monitor.errors import InputError
from insurance_monitor.intake.extract import Extract
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.store.frames import Frames
from insurance_monitor.tabular.files import MAX_COLUMNS, read_file
from insurance_monitor.tabular.values import parse_keys
from rigs.books import make_book
from rigs.shared_data import DATA
from tests.needs import needs_data

AS_OF = date(2018, 12, 31)
BOOK = simulate(Scenario(policies_per_year=400, years=2, frequency=0.5, tail="short"))
TABLES = {
    "policies": BOOK.policies.with_columns(
        pl.col("pred_frequency", "pred_severity").round(6),
        pl.when(pl.int_range(pl.len()) % 7 > 0).then(pl.col("mileage", "region")),
    ),
    "claims": BOOK.claims,
}


def plain(rows, path):
    rows.write_csv(path)


def continental(rows, path):
    text = rows.write_csv(
        separator=";", decimal_comma=True, date_format="%d.%m.%Y", null_value="NULL", line_terminator="\r\n"
    )
    path.write_bytes(text.encode("utf-8-sig"))


def finance_export(rows, path):
    money = pl.col("^(incurred|paid)$").map_elements(lambda x: f"£{x:,.2f}", pl.String)
    status = pl.col("^status$").replace({"open": "Re-opened", "closed": "SETTLED"})
    rows = rows.with_columns(money, status).rename(lambda name: f" {name.replace('_', ' ').title()} ")
    lines = rows.write_csv(date_format="%-d/%-m/%Y", null_value="N/A").splitlines()
    path.write_text(
        "\n".join(["Monthly extract", "Run by,finance", "", *lines[:9], "", *lines[9:], ",,,", ""])
    )


def excel(rows, path):
    workbook = Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Data")
    for row in (["Monthly extract"], [], rows.columns, *rows.rows()):
        sheet.append(row)
    workbook.save(path)


def monthly_files(rows, path):
    for number, part in enumerate(rows.iter_slices(150)):
        part.select(rows.columns[:: 1 if number % 2 else -1]).write_csv(
            path.with_name(path.name.replace("*", str(number)))
        )


def saved(folder, save, suffix, settings=""):
    edits = [(f'{table}.parquet"', f'{table}{suffix}"\n{settings}') for table in TABLES]
    book = make_book(folder, book=BOOK, edits=edits)
    for table, rows in TABLES.items():
        save(rows, folder / f"{table}{suffix}")
    return book


@pytest.mark.parametrize(
    ("save", "suffix"),
    [
        (plain, ".csv"),
        (continental, ".csv"),
        (finance_export, ".csv"),
        (excel, ".xlsx"),
        (monthly_files, "-*.csv"),
    ],
)
def test_every_spelling_gives_one_snapshot(tmp_path, save, suffix):
    clean = make_book(tmp_path / "clean", book=BOOK, **TABLES)
    other = saved(tmp_path, save, suffix)
    assert other.pull(AS_OF).snapshot.save(Frames(clean.store.objects)) == clean.pull(AS_OF).snapshot.save(
        Frames(clean.store.objects)
    )


def test_another_encoding_names_the_setting_and_is_then_read(tmp_path):
    def windows(rows, path):
        path.write_bytes(rows.write_csv().replace("London", "Zürich").encode("cp1252"))

    with pytest.raises(InputError, match="`encoding`"):
        saved(tmp_path, windows, ".csv").pull(AS_OF)
    assert (
        "Zürich"
        in saved(tmp_path, windows, ".csv", 'encoding = "cp1252"').pull(AS_OF).snapshot.features["region"]
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", b"", "is empty"),
        ("ragged.csv", b"a,b\n1,2\n1,234,5\n", "row 3: more values"),
        ("cut.parquet", b"PAR1 and no more", "cannot be read"),
        ("text.xlsx", b"a,b\n1,2\n", "cannot be read"),
        ("wide.csv", ",".join(map(str, range(MAX_COLUMNS + 1))).encode(), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_file(tmp_path / name)


@needs_data
def test_a_real_export_with_day_first_dates_and_mixed_padding():
    table = read_file(DATA / "anu" / "ANUTravelClaims2022.csv")
    columns = {"accident_date": "loss date", "report_date": "Reported Date", "incurred": "Incurred Loss"}
    extract = Extract("claims", [table], ClaimSource(source="anu.csv", columns=columns))
    accident, amounts = extract.dates("accident_date"), extract.numbers("incurred")
    assert (accident[1], accident.count(), amounts.count()) == (date(2022, 4, 9), 2107, 2107)
    assert (extract.dates("report_date") >= accident).mean() > 0.99


@needs_data
def test_real_keys_that_are_floats_in_one_table_and_text_in_the_other():
    policies, claims = (
        parse_keys(pl.read_parquet(DATA / "fremtpl2" / f"freMTPL2{name}.parquet")["IDpol"])
        for name in ("freq", "sev")
    )
    assert claims.is_in(policies.implode()).mean() > 0.99
