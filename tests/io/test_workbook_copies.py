"""Workbooks that are hard to copy."""

import datetime
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from handing_back import OURS, SHEET, hand_back, parts_of, rewrite, stored_cells, table, write_rows
from python_calamine import CalamineWorkbook

import latentune as lt

LATER = ["c0", "c1", "c2"] * 4 + [""] * 18


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(change=lambda sheet: None, rows=None, name="t.xlsx"):
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows or table()):
            sheet.write_row(number, 0, row)
        change(sheet)


def edit(part, pattern, replacement):
    content, count = re.subn(pattern, replacement, parts_of("t.xlsx")[part].decode())
    assert count
    rewrite("t.xlsx", {part: content})


def values(name="out.xlsx"):
    return CalamineWorkbook.from_path(name).get_sheet_by_index(0).to_python(skip_empty_area=False)


@pytest.mark.parametrize(
    ("part", "pattern", "replacement"),
    [
        ("xl/styles.xml", "</fills>", "<fill/></fills>"),
        (SHEET, r' r="[A-Z]*\d+"', ""),
        (SHEET, r"<dimension[^>]*>|<sheetViews>.*</sheetViews>", ""),
        (SHEET, r"<(/?)(?=\w)|xmlns(?==)", lambda found: "xmlns:x" if found[0] == "xmlns" else f"<{found[1]}x:"),
        (SHEET, "</sheetData>", '</sheetData><mergeCells><mergeCell ref="F1:F1048576"/></mergeCells>'),
        (SHEET, "</row>", "\n  </row>\n"),
    ],
    ids=["an empty fill", "no addresses", "bare", "prefixed", "a merged column", "indented"],
)
def test_as_other_programs_write_it(part, pattern, replacement):
    write()
    edit(part, pattern, replacement)
    hand_back("t.xlsx", "out.xlsx", labels=LATER)
    assert [row[:3] for row in values()] == [row[:3] for row in table()]
    assert ([row[3] for row in values()[1:]], values()[0][4:]) == (LATER, OURS)


def test_the_prefixes_that_excel_refers_to_are_kept():
    write()
    declared = 'xmlns:mc="urn:mc" xmlns:xr="urn:xr" mc:Ignorable="xr"'
    edit(SHEET, "<worksheet ", f"<worksheet {declared} ")
    hand_back("t.xlsx", "out.xlsx")
    assert declared.encode() in parts_of("out.xlsx")[SHEET]


@pytest.mark.parametrize("first", ["", "c0"])
def test_merged_labels_are_split_only_where_they_come_to_differ(first):
    write(lambda sheet: [sheet.merge_range("D11:D14", first), sheet.merge_range("D20:D21", "c1")])
    hand_back("t.xlsx", "out.xlsx", labels=LATER)
    assert [row[3] for row in values()[10:14]] == ["c0", "c1", "c2", first]
    assert list(map(str, openpyxl.load_workbook("out.xlsx").active.merged_cells)) == ["D20:D21"]


def test_our_columns_go_past_a_formula_or_an_error_that_looks_empty():
    write(
        lambda sheet: [sheet.write_formula("E5", '=""', None, ""), sheet.write_formula("F6", "=1/0", None, "#DIV/0!")]
    )
    hand_back("t.xlsx", "out.xlsx")
    assert values()[0][6:] == OURS
    assert stored_cells("t.xlsx").items() <= stored_cells("out.xlsx").items()


def test_formulas_that_labels_replace_are_counted_and_the_rest_still_work(capsys):
    write(lambda sheet: [sheet.write_formula(f"D{row}", "=X", None, "") for row in range(12, 16)])
    edit(SHEET, '(r="D12"[^>]*>)<f>X</f>', r'\1<f t="shared" si="0" ref="D12:D15">IF(B12&gt;99,"c0","")</f>')
    edit(SHEET, "<f>X</f>", '<f t="shared" si="0"/>')
    link = '<Relationship Id="chain" Type="http://schemas.openxmlformats.org/calcChain" Target="calcChain.xml"/>'
    edit("xl/_rels/workbook.xml.rels", "(?=</Relationships>)", link)
    rewrite("t.xlsx", {"xl/calcChain.xml": '<calcChain><c r="D12" i="1"/></calcChain>'})
    hand_back("t.xlsx", "out.xlsx", labels=LATER)
    assert "2 formulas, in 'D12', 'D13'" in capsys.readouterr().err
    column = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["D"][11:15]]
    assert column == ["c1", "c2", '=IF(B14>99,"c0","")', '=IF(B15>99,"c0","")']
    assert not any(b"calcChain" in name.encode() + part for name, part in parts_of("out.xlsx").items())


def test_part_of_an_array_formula_is_not_replaced():
    write(lambda sheet: sheet.write_array_formula("D11:D20", "{=B11:B20*0}"))
    with pytest.raises(lt.LatentuneError, match="D11:D20"):
        hand_back("t.xlsx", "out.xlsx", labels=LATER)


def test_her_table_or_filter_takes_in_our_columns_so_that_sorting_moves_them_too():
    write(lambda sheet: sheet.add_table("A1:D31", {"columns": [{"header": name} for name in table()[0]]}))
    hand_back("t.xlsx", "out.xlsx")
    [own] = openpyxl.load_workbook("out.xlsx").active.tables.values()
    assert (own.ref, own.autoFilter.ref, own.column_names) == ("A1:I31", "A1:I31", [*table()[0], *OURS])
    write(lambda sheet: [sheet.autofilter("A1:D31"), sheet.filter_column("B", "x > 5")])
    hand_back("t.xlsx", "out.xlsx")
    own = openpyxl.load_workbook("out.xlsx").active.auto_filter
    assert (own.ref, [column.colId for column in own.filterColumn]) == ("A1:I31", [1])


def test_macros_are_left_out_with_a_notice(capsys):
    Path("macros.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook("t.xlsm") as book:
        book.add_vba_project("macros.bin")
        sheet = book.add_worksheet()
        for number, row in enumerate(table()):
            sheet.write_row(number, 0, row)
    hand_back("t.xlsm", "out.xlsx")
    assert "macros" in capsys.readouterr().err
    assert not any(re.search(rb"vbaProject\.bin|macroEnabled", n.encode() + p) for n, p in parts_of("out.xlsx").items())


def test_a_worksheet_with_no_header_gets_one_above_its_first_row():
    write(rows=(rows := [[0.5, 0.1, 0.7], [1, 2, 3], [4, 5, 6]]))
    hand_back("t.xlsx", "out.xlsx")
    assert [row[:3] for row in values()] == [["x0", "x1", "x2"], *rows]


def test_a_new_workbook_holds_any_character_and_every_digit():
    texts = ["a\x0bb", "c\r\nd", "_x0041_"]
    write_rows("t.csv", [["x", "no\x01te"], *enumerate(texts)])
    hand_back("t.csv", "out.xlsx", labels=["p\x02", "q", ""])
    assert [row[1:3] for row in values()] == [
        ["no\x01te", "label"],
        [texts[0], "p\x02"],
        [texts[1], "q"],
        [texts[2], ""],
    ]
    days = [datetime.date(1850, 1, 2), datetime.date(2024, 1, 1)]
    hand_back(pd.DataFrame({"x": [0.1 + 0.2, float("inf")], "day": days}), "out.xlsx")
    assert [row[:2] for row in values()[1:]] == [[0.1 + 0.2, "1850-01-02"], ["inf", days[1]]]
