"""Tables as survey tools, annotation tools, R and single-cell programs export them."""

import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import latentune as lt
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.columns.choice import kinds_in

ROWS = 30
TOPICS = ["billing", "delivery", "login"] * (ROWS // 3)
LABELS = TOPICS[:6] + [""] * (ROWS - 6)
MESSAGES = [f"My {topic} has gone wrong for {row + 2} days" for row, topic in enumerate(TOPICS)]
NUMBERS = np.random.default_rng(0).uniform(1, 9, (ROWS, 2)).round(2)
MEASURED = [["id", "u", "v", "label"], *([f"r{row}", *NUMBERS[row].tolist(), LABELS[row]] for row in range(ROWS))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(rows, name="t.csv", **settings):
    if name.endswith(".xlsx"):
        return read_book({"Data": rows}, **settings)
    separator = "\t" if name.endswith((".tsv", ".txt")) else ","
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return lt.load_data(name, **settings)


def read_book(sheets, **settings):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save("t.xlsx")
    return lt.load_data("t.xlsx", **settings)


def kinds(data):
    return kinds_in(data)["columns"]


def cells_read(data, name, fitted_on=None):
    feature = next(each for each in fit_preprocessing(fitted_on or data, None).features if each.name == name)
    return feature.cells(data.items.columns, data.rows)[:, 0]


@pytest.mark.parametrize(
    "columns",
    [
        [TOPICS, MESSAGES],
        [MESSAGES, TOPICS],
        [MESSAGES, [row % 2 for row in range(ROWS)]],
        [MESSAGES],
        [TOPICS, TOPICS[::-1]],
        [[f"m{row}" for row in range(ROWS)], MESSAGES],
        [pd.date_range("2024-01-01", periods=ROWS).astype(str), ["ok", *MESSAGES[1:]]],
        [MESSAGES, ["", "", *TOPICS[2:]]],
        [["red", "blue"] * (ROWS // 2), NUMBERS[:, 0], TOPICS],
    ],
)
def test_a_first_item_is_no_header(columns, capsys):
    data = read(list(zip(*columns, strict=True)), "t.tsv")
    assert (len(data), list(data.items.columns)) == (ROWS, [f"x{place}" for place in range(len(columns))])
    assert "no header" in capsys.readouterr().err


@pytest.mark.parametrize(
    "columns",
    [
        {"topic": TOPICS, "Tell us what has gone wrong": MESSAGES},
        {"Respondent": [f"m{row}" for row in range(ROWS)], "Tell us what has gone wrong": MESSAGES},
        {"What has gone wrong this time?": MESSAGES},
        {"text": MESSAGES},
        {"login": TOPICS, "size": NUMBERS[:, 0]},
        {"Phone": ["Phone", ""] * (ROWS // 2), "text": MESSAGES},
        {"text": MESSAGES, "gene": TOPICS, "0": [0, 1] * (ROWS // 2), "1": [1, 0] * (ROWS // 2)},
        {"name": ["a", "", *MESSAGES[2:]], "colour": ["", *TOPICS[1:]], "shape": TOPICS, "note": ["x", *LABELS[1:]]},
        {"kind": ["Response", *TOPICS[1:]], "size": NUMBERS[:, 0]},
    ],
)
def test_a_header_stays_one(columns):
    data = read([list(columns), *zip(*columns.values(), strict=True)])
    assert (len(data), list(data.items.columns)) == (ROWS, list(columns))


def test_a_heading_that_may_be_an_item_is_named(capsys):
    read(list(zip(["rare", "unique", *TOPICS[2:]], MESSAGES, strict=True)))
    assert f"taking '{MESSAGES[0]}' for a heading" in capsys.readouterr().err


QUALTRICS = {
    "StartDate": ("Start Date", [f"2024-03-{row + 1:02} 09:10:00" for row in range(ROWS)]),
    "Progress": ("Progress", [100, 50, 75] * (ROWS // 3)),
    "ResponseId": ("Response ID", [f"R_{row}x" for row in range(ROWS)]),
    "Q1": ("How happy are you?", NUMBERS[:, 0].tolist()),
    "Q2": ("What went wrong?", MESSAGES),
}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("headings", [2, 3])
@pytest.mark.parametrize("kept", [list(QUALTRICS), ["ResponseId", "Q2"]])
def test_qualtrics(name, headings, kept):
    columns = [
        [each, QUALTRICS[each][0], json.dumps({"ImportId": each})][:headings] + QUALTRICS[each][1] for each in kept
    ]
    data = read(list(zip(*columns, ["label", "", ""][:headings] + LABELS, strict=True)), name)
    assert data.label_names.tolist() == LABELS
    assert list(data.items.columns) == kept
    assert data.describe()["numeric_columns"] == [each for each in ("Progress", "Q1") if each in kept]


@pytest.mark.parametrize("described", [[["-", "-"]], [["[-]", "—"]], [["Length", "Mass"], ["mm", "g"]]])
def test_rows_that_describe_the_columns_are_no_items(described):
    data = read([["u", "v"], *described, *NUMBERS.tolist()])
    np.testing.assert_array_equal(data.items.find("u").checked_numbers(), NUMBERS[:, 0])


TICKS = np.arange(ROWS)[:, None] % [2, 3, 4] == 1
DEVICES = ["Phone", "Tablet", "Laptop"]


def survey(single="Response", unused=0, other=TOPICS):
    return [
        ["Respondent ID", "Which do you use?", "", "", *[""] * unused, "", "How was it?"],
        ["", *DEVICES, *(f"Device {each}" for each in range(unused)), "Other", single],
        *(
            [
                11800550944 + 7 * row,
                *np.where(TICKS[row], DEVICES, "").tolist(),
                *[""] * unused,
                other[row],
                TOPICS[row],
            ]
            for row in range(ROWS)
        ),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("rows", [survey(), survey(single=""), survey(unused=9), [["Spring survey"], *survey()]])
def test_surveymonkey(rows, name):
    data = read(rows, name)
    assert len(data) == ROWS
    assert {"Which do you use? Other", "How was it?"} < set(data.items.columns)
    np.testing.assert_array_equal(np.column_stack([cells_read(data, each) for each in DEVICES]), TICKS)


def test_a_survey_with_no_tick_boxes():
    data = read(
        [
            ["Respondent ID", "How?", "Why?"],
            ["", "Response", "Open-Ended Response"],
            *zip(range(ROWS), TOPICS, MESSAGES, strict=True),
        ]
    )
    assert (len(data), list(data.items.columns)) == (ROWS, ["Respondent ID", "How?", "Why?"])


def test_a_later_survey_may_leave_a_question_unanswered():
    preprocessing = fit_preprocessing(first := read(survey()), None)
    later = read(survey(other=[""] * ROWS)[:5])
    is_kept = np.array(preprocessing.sources) != "Which do you use? Other"
    assert preprocessing.prepare(later, slice(3))[:, is_kept].equal(preprocessing.prepare(first, slice(3))[:, is_kept])


def test_a_title_is_not_joined_to_a_header_over_row_names():
    rows = [["Study", "site A", "spring", ""], ["", *MEASURED[0][1:]], *MEASURED[1:]]
    assert list(read(rows).items.columns) == ["u", "v"]


@pytest.mark.parametrize(
    ("form", "hours_ahead"),
    [
        ("%A, %B %d, %Y at %I:%M:%S %p GMT+01:00", 1),
        ("%B %d, %Y at %I:%M\N{NARROW NO-BREAK SPACE}%p UTC-5", -5),
        ("%a %b %d %Y %H:%M:%S GMT+0530 (India Standard Time)", 5.5),
        ("%a %b %d %H:%M:%S +0200 %Y", 2),
        ("%a, %d %b %Y %H:%M:%S -0800", -8),
        ("%Y/%m/%d %I:%M:%S %p GMT+1", 1),
        ("%Y/%m/%d %I:%M:%S %p EST", 0),
        ("%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]", 1),
        ("%A %d %B %Y at %H:%M", 0),
        ("%a %d/%m/%Y %H:%M", 0),
    ],
)
def test_timestamps_with_weekdays_and_zones(form, hours_ahead):
    times = pd.date_range("2024-03-01 09:15", periods=ROWS, freq="19h")
    days = (times - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1) - hours_ahead / 24
    np.testing.assert_allclose(
        cells_read(read([["when"], *zip(times.strftime(form))]), "when"), days, rtol=0, atol=1e-6
    )


def test_a_date_that_was_stored_without_its_convention_keeps_pandas_reading():
    texts = pd.date_range("2024-03-01", periods=ROWS, freq="19h").strftime("%Y/%m/%d %H:%M GMT+1")
    data = read([["when"], *zip(texts)])
    (date,) = fit_preprocessing(data, None).features
    stored = type(date).model_validate(date.model_dump(exclude={"ahead"}))
    later_by = stored.cells(data.items.columns, data.rows) - date.cells(data.items.columns, data.rows)
    np.testing.assert_allclose(later_by, 2 / 24)


@pytest.mark.parametrize(
    "cell", ["1.#QNAN", "-1.#IND", "1.#INF00", "1,#INF", "1.#J", "1.#INF00e+000", "-nan(ind)", "#NAME?"]
)
def test_what_windows_prints_for_no_number_is_missing(cell):
    data = read([["u", "v"], [cell, 1], *NUMBERS.tolist()])
    np.testing.assert_array_equal(cells_read(data, "u"), [np.nan, *NUMBERS[:, 0]])


@pytest.mark.parametrize("form", ["({})", "{}-", "({:,})"])
def test_negative_numbers_as_accounts_write_them(form):
    sums = [row * 137 - 3000 for row in range(ROWS)]
    data = read([["sum", "grade"], *([form.format(-x) if x < 0 else x, ["2", "2-", "3"][x % 3]] for x in sums)])
    np.testing.assert_array_equal(cells_read(data, "sum"), sums)
    assert kinds(data)["grade"] == "category"


@pytest.mark.parametrize("limit", ["<€5", "<5 €"])
def test_a_limit_keeps_its_currency(limit):
    prices = [["price"], *([f"€{each}"] for each in NUMBERS[:, 0])]
    assert cells_read(read([*prices, [limit]]), "price")[-1] == 2.5
    with pytest.raises(lt.LatentuneError, match="is not written as"):
        cells_read(read([["price"], [limit.replace("€", "$")]]), "price", fitted_on=read(prices))


def test_a_time_that_a_spreadsheet_changed_is_explained_in_training():
    times = [f"1:{row:02}:26" if row % 2 else f"{29 + row}:10" for row in range(ROWS)]
    with pytest.raises(lt.LatentuneError, match=r"row 32.* the column's other times.* write 0:51:29\."):
        cells_read(read([["time"], *zip(times), ["51:29:00"]]), "time")


@pytest.fixture(scope="module")
def genes():
    depths = np.geomspace(0.3, 20, ROWS)[:, None] * np.geomspace(0.1, 10, 80)
    return pd.DataFrame(np.random.default_rng(0).poisson(depths), [f"cell-{row}" for row in range(ROWS)]).add_prefix(
        "G"
    )


@pytest.mark.parametrize("form", ["t.csv", "t.xlsx", "frame"])
def test_repeated_genes_are_all_kept(genes, form, capsys):
    genes = genes.set_axis(["A", "A-1", "A", "1-Mar", "1-Mar", "A", *genes.columns[6:]], axis=1)
    data = lt.load_data(genes) if form == "frame" else read([list(genes), *genes.to_numpy().tolist()], form)
    assert list(data.items.columns)[:6] == ["A", "A-1", "A-1-1", "1-Mar", "1-Mar-1", "A-2"]
    np.testing.assert_array_equal(data.read(slice(None), (80,)), genes)
    assert "'A', '1-Mar'. All are kept" in capsys.readouterr().err


def test_two_columns_of_labels_are_refused(genes):
    with pytest.raises(lt.LatentuneError, match=r"called 'label'\. Rename one"):
        read([["label", "label", *genes.columns[2:]], *genes.to_numpy().tolist()])


@pytest.mark.parametrize(
    "names", [("nCount_RNA", "nFeature_RNA", "percent.mt"), ("total_counts", "n_genes_by_counts", "UMAP_1")]
)
def test_quality_measures_are_no_counts(genes, names, capsys):
    table = genes.assign(
        **dict(zip(names, [genes.sum(axis=1), (genes > 0).sum(axis=1), NUMBERS[:, 0] - 2], strict=True))
    )
    fit_preprocessing(lt.load_data(table), None)
    assert "add --counts" in capsys.readouterr().err
    *numbers, counts = fit_preprocessing(lt.load_data(table, counts=True), None).features
    assert [(each.name, each.kind) for each in numbers] == [(name, "number") for name in names]
    assert counts.names == tuple(genes)


@pytest.mark.parametrize("change", [np.log1p, lambda x: np.log2(x + 1), lambda x: x / x.sum(), lambda x: x - x.mean()])
def test_logarithms_and_normalised_values_are_no_counts(genes, change):
    data = lt.load_data(change(genes), counts=True)
    for use in (kinds_in, lambda data: fit_preprocessing(data, None)):
        with pytest.raises(lt.LatentuneError, match=r"whole numbers.* logarithms"):
            use(data)


def test_a_model_of_counts_refuses_later_logarithms(genes):
    with pytest.raises(lt.LatentuneError, match="not a whole number"):
        fit_preprocessing(lt.load_data(genes, counts=True), None).prepare(lt.load_data(np.log1p(genes)), slice(None))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("width", [2, 80])
def test_r_leaves_out_the_heading_of_its_row_names(genes, separator, width):
    genes.iloc[:, -width:].to_csv("t.txt", sep=separator, index_label=False, quoting=2)
    data = lt.load_data("t.txt")
    assert (data.ids.tolist(), list(data.items.columns)) == (list(genes.index), list(genes)[-width:])


def test_an_extra_cell_in_each_row_is_not_a_row_name_if_it_repeats():
    Path("t.csv").write_text("site,u\nnorth,1,a\nnorth,2,b\nsouth,3,c\n")
    with pytest.raises(lt.LatentuneError, match="more cells than the header"):
        lt.load_data("t.csv")


@pytest.mark.parametrize(
    "other",
    [
        [["id", "a", "b"], *([f"r{row}", row, 1] for row in range(90))],
        [["id", "a", "label"], *([f"r{row}", row, ""] for row in range(90))],
        [["id", "label"], *([f"r{row}", "billing"] for row in range(90))],
        [["label", "meaning"], *([f"code {row}", "text"] for row in range(90))],
    ],
)
def test_the_worksheet_with_the_labelled_items_is_read(other):
    assert read_book({"Other": other, "Data": MEASURED}).label_names.tolist() == LABELS


def test_items_and_labels_may_have_a_worksheet_each():
    sheets = {"Labels": [[row[0], row[3]] for row in MEASURED[:7]], "Data": [row[:3] for row in MEASURED]}
    assert read_book(sheets, labels="t.xlsx").label_names.tolist() == LABELS


GRADED = [["grade", "u", "v"], *([["poor", "good"][row % 2], *NUMBERS[row].tolist()] for row in range(ROWS))]


@pytest.mark.parametrize(
    ("rows", "items"),
    [
        ([*GRADED, ["average", 2.5, 7.1]], ROWS + 1),
        ([*GRADED, ["Average", 2.5, ""], ["Average", 8.2, 1.3]], ROWS + 2),
        ([*GRADED, ["total", 2, 7]], ROWS + 1),
        ([*MEASURED, ["mean", 2.5, 7.1, "login"]], ROWS + 1),
        ([*GRADED, ["average", *NUMBERS.mean(0).round(1).tolist()]], ROWS),
        ([*GRADED, ["Total", "", NUMBERS[:, 1].sum().item()]], ROWS),
        ([*GRADED, ["Mean", "5.1 ± 2.3", "4.9 ± 2.2"]], ROWS),
        ([*GRADED, ["Mean", 2.5, 7.1], ["SD", 1, 1]], ROWS),
        ([*GRADED, ["", "", ""], ["Mean", 2.5, 7.1]], ROWS),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_last_row_is_a_summary_only_if_it_sums_up(rows, items, name):
    assert len(read(rows, name)) == items


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_remark_beside_the_table_makes_no_row(name, with_ids, side):
    rows = [row[0 if with_ids else 1 :] for row in [*MEASURED, [""] * 4, [""] * 4]]
    remarks = ["", "", "weighed twice", *[""] * (ROWS - 1), "ask Anna"]
    rows = [
        [remark, "", *row] if side == "left" else [*row, "", remark] for row, remark in zip(rows, remarks, strict=True)
    ]
    data = read(rows, name)
    assert (data.label_names.tolist(), list(data.items.columns)) == (LABELS, ["u", "v"])
