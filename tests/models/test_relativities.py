"""Tables of relativities. Expected values are worked by hand."""

from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from openpyxl import Workbook

from insurance_monitor.errors import InputError
from insurance_monitor.models.files import load_model
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.models.relativity_file import table_text

HEADER = "feature,level,relativity\n"
GLM = HEADER + "base,,0.09\nage,<25,1.9\nage,40+,0.8\nfuel,Électrique,1.25\nsize,<=1.4,0.5\n"
BOOK = {"age": [24, 25, 39, 40], "fuel": ["Électrique", "Petrol", "Diesel", None], "size": [2, 1.4, 1.6, 2.0]}
PRICES = [0.09 * 1.9 * 1.25, 0.045, 0.09, 0.072]


@pytest.fixture
def rated(tmp_path, priced):
    def rated(rows, values, *more):
        (tmp_path / "glm.csv").write_text(HEADER + rows.replace("|", "\n"))
        return priced("glm.csv", values if isinstance(values, dict) else {"x": values}, *more)

    return rated


def workbook(path, rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path.name


@pytest.mark.parametrize(
    "content",
    [
        GLM.encode(),
        GLM.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        GLM.replace(",", ";").replace(".", ",").encode("cp1252"),
        GLM.replace(",", "\t").encode("utf-16"),
        (
            "Motor GLM\n\n" + GLM.replace(HEADER, "Feature, LEVEL ,Relativity\n").replace("base", "Base")
        ).encode(),
    ],
)
def test_a_table_as_people_save_it(tmp_path, priced, content):
    (tmp_path / "glm.csv").write_bytes(content)
    assert priced("glm.csv", BOOK) == pytest.approx(PRICES)
    assert load_model("glm.csv", content).inputs == {"age": "number", "fuel": "category", "size": "number"}


def test_workbooks(tmp_path, priced):
    head = [["Motor GLM"], [], HEADER.strip().split(",")]
    rows = [["base", None, 0.123456789012], ["x", 1, 2], ["x", 2.5, 3]]
    for more, last in (([], 1), ([["x", "3+", "5"]], 5)):
        name = workbook(tmp_path / "glm.xlsx", head + rows + more)
        assert priced(name, {"x": [1, 2.5, 4.0]}) == pytest.approx(np.array([2, 3, last]) * 0.123456789012)
    for before in ([], rows, [["x", "<1", 2]]):
        name = workbook(tmp_path / "glm.xlsx", [*head, *before, ["x", datetime(2025, 5, 1), 2]])
        with pytest.raises(InputError, match=rf"glm.xlsx, row {4 + len(before)}: .* is a date"):
            priced(name, {"x": [1]})


@pytest.mark.parametrize(
    ("level", "inside", "outside"),
    [
        ("<25", [-1, 24.9], [25]),
        ("<= 1.4", [1.4], [1.41]),
        ("≥0.1", [0.1], [0.09]),
        (">0.1", [0.11], [0.1]),
        ("25 – 39", [25, 39], [24, 40]),
        ("-5--1", [-5, -1], [0, -6]),
        ("-5 to 1", [-5, 1], [2]),
        ("0.5 to <2", [0.5], [2]),
        (">1 <=3", [3], [1]),
        ("(25, 40]", [40], [25]),
        ("[25,40)", [25], [40]),
        ("(-inf, 0]", [-9, 0], [1]),
        ("£1,000-1,999", [1000, 1999], [1.5]),
        ("0,5-1,5", [0.5, 1.5], [5]),
        ("1.40", [1.4], [1]),
        ("007", [7], [70]),
    ],
)
def test_levels_of_numbers(rated, level, inside, outside):
    values = [float(value) for value in inside + outside]
    for column in (values, [str(value) for value in values]):
        assert rated(f'x,"{level}",1.5', column) == [1.5] * len(inside) + [1] * len(outside)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("rows", "values", "expected"),
    [
        ("x,Electric,1.5", ["Electric", "Petrol", "Diesel", None], [1.5, 1, 1, 1]),
        ("x,A,1.5|x,B,1", ["A", "B", "C"], [1.5, 1, 1]),
        ("base,,2", ["A", "B"], [2, 2]),
        ("base,,2|x,A,1|x,(other),3|x,(missing),5|x,Z,7", ["A", "B", None], [2, 6, 10]),
        ("x,<3,2|x,Missing,5", [1, 4, None], [2, 1, 5]),
        ("x,NA,2|x,(missing),3", ["NA", "EU", None], [2, 1, 3]),
        ("x,01,2|x,1,3", ["01", "1", "2A"], [2, 3, 1]),
        ("x,1,2", ["01", "02"], [2, 1]),
        ('x,"1,000",2|x,£250,3', [1, 250, 1000], [1, 3, 2]),
        ("x,123456789012345678,2", ["123456789012345678", "123456789012345679", "A"], [2, 1, 1]),
        ("x,TRUE,2", [True, False], [2, 1]),
        ("x,0,2|x,1-2,3|x,3+,5|x,new,7", ["0", "2", "4+", "new"], [2, 3, 5, 7]),
        ("x,0-5,2|x,5-10,3", ["0-5", "5-10", "10+"], [2, 3, 1]),
        ("x,0-19999999,2|x,20000000+,3", [5, 20_000_000], [2, 3]),
    ],
)
def test_which_row_a_policy_takes(rated, rows, values, expected, suffix):
    assert rated(rows, values, suffix) == expected


def test_null_label_names_the_row_for_missing(rated):
    assert rated("x,Unknown,2", ["A", None], "csv", 'null_label = "Unknown"') == [1, 2]


@pytest.mark.parametrize("cross", [":", " x ", " * "])
def test_interactions(rated, cross):
    rows = "base,,2|age,<25,3|age:fuel,<25:E,5|age:fuel,<30:D,7|age:fuel,25+:E,1|age:fuel,(missing):E,11"
    book = {"age": [20, 20, 27, 27, 20, None], "fuel": list("EDDEPE")}
    assert rated(rows.replace(":", cross), book) == [30, 42, 14, 2, 6, 22]


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        ("x,<=25,2|x,25-39,3", [30], "rows 2 and 3: .* overlap"),
        ("x,1,2|x,1.0,3|x,2+,3", [1], "rows 2 and 3: .* overlap"),
        ("x,25-39,2|x,40+,3", [39.5], "rows 2 and 3: .* 39.5, which falls between"),
        ("x,<25,2|x,>25,3", [25], "25, which falls between"),
        ("x,0-0.2,2|x,0.3+,3", [0.25], "falls between"),
        ("x,<25,2", ["20-29"], "row 2: .* only part"),
        ("x,A,2|X,A,3", ["A"], "rows 2 and 3: both give the level 'A'"),
        ("base,,2||base,,3", ["A"], "rows 2 and 4: both give the base"),
        ("x,A,0", ["A"], "row 2: .* above zero"),
        ("x,A,-0.1", ["A"], "row 2: .* above zero"),
        ("x,A,5%", ["A"], "row 2: .* not a plain number"),
        ('x,A,950|x,B,"1,250"', ["A"], "row 3: .* not a plain number"),
        ("x,A,", ["A"], "row 2: .* not a plain number"),
        ("x,,2", ["A"], "row 2: 'x' has no level"),
        ("x,A,2|,B,3", ["A"], "row 3: the feature is blank"),
        ("", ["A"], "no rows"),
        ("x,Electirc,2", ["Electric", "Petrol"], "row 2: .* Did you mean 'Electric'"),
        ("x,electric,2|x,(other),1", ["Electric", "Petrol"], "Did you mean 'Electric'"),
        ("x,EV,2|x,Petrol,3", ["Electric", "Petrol"], "row 2: no policy has the level 'EV'"),
        ("x,<25,2|x,39-25,3", [20, 30], "row 3: .* Write a band as"),
        ("x,<25,2", ["young", "old"], "no policy has"),
        ("x,1,2", ["01", "1"], "both '01' and '1'"),
        ("x,01,2|x,001,3", [1], "could be the level"),
        ("x,01-May,2", [1], "row 2: .* is a date"),
        ("x,Oct-20,2", [1], "is a date"),
        ("x,05/01/2025,2", [1], "is a date"),
        ("base,,2|x,A,1|x,B,3", ["A", "B", "C"], "whose 'x' is C"),
        ("base,,2|x,<25,3|x,30+,1", [27], "whose 'x' is 27"),
        ("base,,2|x,A,1", ["A", None], r"whose 'x' is \(missing\)"),
        ("x:y:z,A:B:C,2", ["A"], "row 2: an interaction joins two"),
    ],
)
def test_refusals(rated, rows, values, message):
    with pytest.raises(InputError, match=message) as refusal:
        rated(rows, values)
    assert "glm.csv" in str(refusal.value)


def test_three_decimals_are_not_thousands():
    def read(rows):
        return [
            row.relativity for row in load_model("t.csv", f"feature;level;relativity\n{rows}".encode()).rows
        ]

    assert read("base;;2.500\nx;A;1,250") == [2500, 1.25]
    with pytest.raises(InputError, match="thousands separator"):
        read("base;;2.500")
    with pytest.raises(InputError, match="row 3"):
        read("x;A;1,5\nx;B;1.250")


def test_values_put_at_the_base_are_listed():
    table = load_model("glm.csv", GLM.encode())
    assert table.assumed_levels(pl.DataFrame(BOOK, strict=False)) == {
        "fuel": ["Diesel", "Petrol", "(missing)"]
    }


@pytest.mark.parametrize("seed", range(30))
def test_a_written_table_prices_as_its_rows_say(seed):
    random = np.random.default_rng(seed)
    cuts = (np.sort(random.choice(np.arange(-30, 30), 4, replace=False)) / 10).tolist()
    bands = [f"<{cuts[0]}", *(f"{a} to <{b}" for a, b in pairwise(cuts)), f"{cuts[-1]}+"]
    names = ["01", "1", "a, b", 'say "c"', "=1+1", "d;e", "É"]
    base, by_band, by_name, crossed = (random.lognormal(size=size) for size in (1, 5, 7, (5, 7)))
    rows = [("base", "", base[0]), *(("x", *pair) for pair in zip(bands, by_band, strict=True))]
    rows += [("y", *pair) for pair in zip(names, by_name, strict=True)]
    rows += [("x:y", f"{bands[a]}:{names[b]}", value) for (a, b), value in np.ndenumerate(crossed)]
    rows = [rows[n] for n in random.permutation(len(rows))]
    x, y = random.integers(-35, 35, 200) / 10, random.integers(7, size=200)
    band = (x[:, None] >= cuts).sum(axis=1)
    book = pl.DataFrame({"x": x, "y": np.array(names)[y]})
    assert ",=" not in table_text(rows)
    for table in (RelativityTable("t", rows), load_model("t.csv", table_text(rows).encode())):
        for column in (pl.Float32, pl.String):
            predicted = table.predict(book.cast({"x": column}))
            assert predicted == pytest.approx(base * by_band[band] * by_name[y] * crossed[band, y], rel=1e-12)
