"""Her own sheet back, and her images in folders."""

import csv
import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from conftest import write_image
from python_calamine import CalamineWorkbook

import latentune as lt
from latentune.io.writers.folders import copy_into
from latentune.io.writers.sheets import write_full
from latentune.io.writers.tables import write_table

OURS = [f"latentune_{name}" for name in ("label", "confidence", "status", "runner_up", "novelty")]
QUICK = ("--steps", 5, "--text-backbone", "ngrams")
NOTES = ["=A1", " padded ", 'a "b", c', "two\nlines", "NA", "'+1"]


def rows_of(count=36):
    random = np.random.default_rng(0)
    return [
        [f"{row:03}", f"{10 * (row % 3) + random.random():.2f}", NOTES[row // 6], "abc"[row % 3] if row < 12 else ""]
        for row in range(count)
    ]


def write_csv(path, rows, delimiter=",", encoding="utf-8"):
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def read_csv(path, delimiter=",", encoding="utf-8"):
    return list(csv.reader(io.StringIO(Path(path).read_bytes().decode(encoding), newline=""), delimiter=delimiter))


def read_book(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python(skip_empty_area=False)


def made_up(data, status="sure", label="x"):
    columns = {"label": label, "confidence": 0.5, "status": status, "runner_up": "=y", "novelty": 0.25}
    return pd.DataFrame({"id": data.ids, **columns})


@pytest.mark.parametrize("delimiter", ",;")
def test_a_csv_goes_round_twice_with_her_cells_as_they_were(cli, delimiter):
    hers = [["Trial 3"], [], ["id", "Größe", "note", "label"], ["", "cm", "", ""], *rows_of(), ["Mean", "10.5", "", ""]]
    write_csv("hers.csv", hers, delimiter, "cp1252")
    cli("label", "hers.csv", "--full", "-o", "once.csv", *QUICK)
    once = read_csv("once.csv", delimiter, "cp1252")
    assert [row[:4] for row in once] == hers
    assert once[2][4:] == OURS
    assert [row[4] for row in once[4:-1]] == list("abc") * 12
    once[30][3] = hers[30][3] = "a"  # her correction, against the guess
    write_csv("once.csv", once, delimiter)
    summary = cli("label", "once.csv", "--full", "-o", "twice.csv", *QUICK, "--json")
    twice = read_csv("twice.csv", delimiter)
    assert [row[:4] for row in twice] == hers
    assert twice[2][4:] == OURS
    assert summary["examples"] == 13
    assert [row[6] in ("given", "suspect") for row in twice[4:-1]] == [bool(row[3]) for row in hers[4:-1]]
    assert twice[30][4] == "a"


def test_a_workbook_keeps_its_formulas_formats_and_other_sheets(cli):
    with xlsxwriter.Workbook("hers.xlsx", {"strings_to_formulas": False}) as book:
        sheet, day = book.add_worksheet("Data"), book.add_format({"num_format": "dd.mm.yy"})
        sheet.write_row(1, 0, ["id", "size", "note", "label", "double", "day"])
        for number, (name, size, note, label) in enumerate(rows_of(), 2):
            sheet.write_row(number, 0, [name, float(size), note, label])
            sheet.write_formula(number, 4, f"=2*B{number + 1}", None, 2 * float(size))
            sheet.write_datetime(number, 5, datetime.date(2024, 1, 1 + number // 9), day)
        book.add_worksheet("Notes").write_formula(0, 0, '="mi"&"ne"', None, "mine")
        sheet.write_formula(2, 6, '=""', None, "")
        sheet.merge_range(1, 7, 1, 8, "")
        sheet.set_column(7, 16383, None, None, {"hidden": True})
    cli("label", "hers.xlsx", "--full", "-o", "once.xlsx", *QUICK)
    assert cli("label", "once.xlsx", "--full", "-o", "twice.xlsx", *QUICK, "--json")["examples"] == 12
    assert [row[:6] for row in read_book("twice.xlsx")] == read_book("hers.xlsx")
    assert read_book("twice.xlsx")[1][7:] == OURS
    assert pd.read_excel("twice.xlsx", "Notes").columns[0] == "mine"
    book = openpyxl.load_workbook("twice.xlsx")
    sheet = book["Data"]
    assert (sheet["E3"].value, sheet["C3"].data_type, sheet["F3"].number_format) == ("=2*B3", "s", "dd.mm.yy")
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["G3"].value) == ("A3", "A2:L38", '=""')
    assert [(each.min, each.max) for each in sheet.column_dimensions.values() if each.hidden] == [(13, 16384)]
    assert [str(each.sqref) for each in sheet.conditional_formatting] == ["J3:J38"]


def test_between_formats_ids_stay_text_and_no_text_becomes_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", [["id", "size", "note"], ["007", "4.10", "=A1"], ["8", "5", "b"]])
    data = lt.load_data(tmp_path / "t.csv")
    write_full(data, made_up(data), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [cell.value for cell in cells] == ["007", 4.1, "=A1", "x", 0.5, "sure", "=y", 0.2500503]
    assert "f" not in {cell.data_type for cell in cells}
    assert cells[1].number_format == "0.00"
    data = lt.load_data(tmp_path / "t.xlsx")
    write_full(data, made_up(data), tmp_path / "back.csv")
    assert read_csv(tmp_path / "back.csv")[1] == ["007", "4.1", "'=A1", "x", "0.5", "sure", "'=y", "0.2500503"]
    write_full(data, made_up(data), tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").iloc[0].tolist()[:3] == ["007", 4.1, "=A1"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_decimal_commas_and_vectors_keep_their_values(tmp_path, suffix):
    (tmp_path / "t.csv").write_text("a;b;c\n0,5;2,662;1.234\n1,25;3,100;0\n")
    for data in map(lt.load_data, (tmp_path / "t.csv", pd.DataFrame({"v": list(np.arange(2400).reshape(2, -1) / 7)}))):
        write_full(data, made_up(data), tmp_path / f"full{suffix}", force=True)
        again = lt.load_data(tmp_path / f"full{suffix}")
        np.testing.assert_array_equal(again.read(slice(None), ()), data.read(slice(None), ()))


@pytest.mark.parametrize(
    "content",
    [
        "0.5,0.1,0.7\n1,2,3\n",
        '"u" ,"v"\n"a",1,2\n"b",3,4\n',
        "A,A,B\nx,y,x\n1,2,3\n4,5,6\n",
        "u,v,,\n1,2,,\nu,v\n3,4\n",
    ],
)
def test_odd_headers_read_the_same_afterwards(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    data = lt.load_data(tmp_path / "t.csv")
    write_full(data, made_up(data), tmp_path / "full.csv")
    again = lt.load_data(tmp_path / "full.csv")
    assert (again.ids.tolist(), list(again.items.columns)) == (data.ids.tolist(), list(data.items.columns))
    np.testing.assert_array_equal(again.read(slice(None), ()), data.read(slice(None), ()))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize("own", [{}, {"label": ["a", None, None]}])
def test_labels_from_another_table_are_still_there_in_the_next_round(tmp_path, name, own):
    write_table(pd.DataFrame({"x": [0.5, 1.5, 2.0], **own}), tmp_path / name)
    data = lt.load_data(tmp_path / name, labels=["a", "=b", ""])
    write_full(data, made_up(data), tmp_path / f"full-{name}")
    assert lt.load_data(tmp_path / f"full-{name}").label_names.tolist() == ["a", "=b", ""]


def test_our_columns_cannot_be_asked_for_as_labels():
    with pytest.raises(lt.LatentuneError, match="latentune's own"):
        lt.load_data(pd.DataFrame({"x": [1], "latentune_label": ["a"]}), label_column="latentune_label")


@pytest.fixture(scope="module")
def three_kinds():
    """Of which the third has no label."""
    random, kind = np.random.default_rng(0), np.arange(150) % 3
    frame = pd.DataFrame(random.normal(size=(150, 4)) + 8 * np.eye(3, 4)[kind], index=np.arange(150)[::-1])
    return frame.add_prefix("x").assign(label=np.where(np.arange(150) < 24, np.array(["<a>", "b", ""])[kind], ""))


def test_a_frame_comes_back_under_its_index_and_novel_rows_can_be_left_open(three_kinds):
    result = lt.label(three_kinds, steps=30, reject=True, keep_model=True, keep_examples=True)
    pd.testing.assert_frame_equal(result.full.drop(columns=OURS), three_kinds)
    is_novel = result.full["latentune_status"] == "novel"
    assert is_novel[2::3].mean() > 0.9 > 0.1 > is_novel[::3].mean()
    assert (result.full["latentune_label"] == "").equals(is_novel)
    assert (result.table["label"] == "").sum() == is_novel.sum()
    later = lt.classify(result.model, three_kinds[24:], full=True, reject=True)
    pd.testing.assert_frame_equal(later, result.full[24:], atol=1e-3)
    assert "&lt;a&gt;" in result._repr_html_()


def test_sure_sets_the_bar(cli, three_kinds):
    three_kinds.to_csv("t.csv")
    for sure, absent in ((0, "unsure"), (1, "sure")):
        said = cli("label", "t.csv", "--full", "--sure", sure, "--steps", 30, "--json")
        assert said[absent] == 0
        assert absent not in {row["latentune_status"] for row in said["rows"]}


def test_suggest_and_audit_as_verbs(cli, three_kinds):
    three_kinds.drop(columns="label").to_csv("none.csv", index=False)
    picked = pd.read_csv(io.StringIO(cli("suggest", "none.csv", "--count", 3, "--steps", 30)))
    assert (list(picked), set(picked["id"] % 3)) == (["id", "guess", "reason"], {0, 1, 2})
    three_kinds.assign(label=["c", *"bc", *"abc" * 49]).to_csv("all.csv", index=False)
    worst = cli("audit", "all.csv", "--steps", 30, "--json")["rows"][0]
    assert (worst["id"], worst["label"], worst["suggested"]) == ("0", "c", "a")


def test_images_are_copied_by_class_and_no_label_leads_outside(tmp_path):
    labels = ["../up", "/root", "novel", "Cat", "cat", "a/b", "..", "cat", "cat", "cat"]
    for number in range(len(labels)):
        write_image(tmp_path / "in" / f"{number}" / "x.png", np.full((2, 2), number, np.uint8))
    data = lt.load_data(tmp_path / "in")
    assessed = made_up(data, ["sure"] * 8 + ["unsure", "novel"], labels)
    copy_into(data, assessed, tmp_path / "deep" / "out")
    copies = {path.read_bytes(): path.relative_to(tmp_path / "deep" / "out") for path in tmp_path.glob("deep/**/*.png")}
    places = [copies[(tmp_path / "in" / name).read_bytes()].parent.as_posix() for name in data.ids]
    assert places == ["__/up", "_/root", "novel_", "Cat", "cat (2)", "a/b", "__", "cat (2)", "unsure", "novel"]
    copy_into(data, assessed, tmp_path / "deep" / "out", force=True)
    assert len(list(tmp_path.glob("deep/**/*.png"))) == len(labels)
    with pytest.raises(lt.LatentuneError, match="not empty"):
        copy_into(data, assessed, tmp_path / "deep" / "out")
    with pytest.raises(lt.LatentuneError, match="inside"):
        copy_into(data, assessed, tmp_path / "in" / "sorted")


def test_classify_hands_in_with_prototypes_too(cli, saved):
    rows = cli("classify", saved.queries, "-m", saved.tuned, "--full", "--into", "sorted", "--json")["rows"]
    assert list(rows[0]) == ["id", "label", *OURS]
    for row in rows:
        assert Path(
            "sorted", row["latentune_label"] if row["latentune_status"] == "sure" else "unsure", row["id"]
        ).exists()
    assert "Only a labeller" in cli("classify", saved.queries, "-m", saved.tuned, "--reject", status=2)


def test_a_plain_number_among_percentages_reaches_a_workbook_as_it_was_typed(tmp_path):
    cells = [f"{40 + row}%,{row * 7 % 5}.50,{'ab'[row % 2] * (row < 4)}" for row in range(12)]
    (tmp_path / "rows.csv").write_text("\n".join(["share,size,label", *cells, "45,1.50,"]))
    lt.label(tmp_path / "rows.csv", steps=2).save_full(tmp_path / "out.xlsx")
    assert pd.read_excel(tmp_path / "out.xlsx", engine="calamine").iloc[-1, :2].tolist() == [45, 1.5]


@pytest.mark.parametrize(("last", "delimiter"), [('"one, two"', ","), ("one, two", ";")])
def test_a_single_column_comes_back_with_commas_if_its_cells_allow(tmp_path, last, delimiter):
    lines = [f"this is message number {number}" for number in range(30)]
    (tmp_path / "rows.csv").write_text("\n".join(["text", *lines, last]))
    data = lt.load_data(tmp_path / "rows.csv", labels=["a", "b"] * 2 + [""] * 27, text_backbone="ngrams")
    lt.label(data, steps=2).save_full(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", sep=delimiter)["text"].tolist() == [*lines, "one, two"]
