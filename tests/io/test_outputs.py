"""An output's permissions, and finding out before the training that it cannot be written."""

import os
import stat
import sys
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from handing_back import SHEET, parts_of, rewrite, table, write_rows

import latentune as lt
from latentune.files import write_text
from latentune.io.writers import tables


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def umask():
    before = os.umask(0o027)
    yield
    os.umask(before)


def test_a_new_model_follows_the_umask_and_a_replaced_one_keeps_its_permissions(blob_base, tmp_path, umask):
    blob_base.save(folder := tmp_path / "model")
    assert (mode(folder), set(map(mode, folder.iterdir()))) == (0o750, {0o640})
    folder.chmod(0o2770)
    for file in folder.iterdir():
        file.chmod(0o600 if file.suffix == ".json" else 0o444)
    before = {path: mode(path) for path in [folder, *folder.iterdir()]}
    blob_base.save(folder, force=True)
    assert {path: mode(path) for path in before} == before


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.html"])
def test_a_replaced_file_keeps_its_permissions_and_a_link_to_it(tmp_path, umask, name):
    def write(path):
        write_text(path, "new") if name == "t.html" else tables.write_table(pd.DataFrame({"a": [1]}), path, force=True)

    write(file := tmp_path / name)
    assert mode(file) == 0o640
    file.write_text("old")
    file.chmod(0o606)
    os.utime(file, (0, 0))
    (link := tmp_path / f"link-{name}").symlink_to(file)
    write(link)
    assert (link.is_symlink(), mode(file)) == (True, 0o606)
    assert file.read_bytes() != b"old" and file.stat().st_mtime > 0


@pytest.fixture
def refusal(cli, monkeypatch):
    monkeypatch.setattr(lt.Labeller, "fit", lambda *_: pytest.fail("The training began."))
    write_rows("t.csv", table())
    return lambda *arguments: cli("label", *arguments, "--force", status=2)


def test_a_place_that_cannot_be_written(refusal):
    assert "too long" in refusal("t.csv", "--report", f"new/{'x' * 300}.html")
    os.mkfifo("pipe.csv")
    assert "a pipe" in refusal("t.csv", "-o", "pipe.csv")


def test_a_missing_extra(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "'excel' extra" in refusal("t.csv", "--full", "-o", "out.xlsx")


def test_a_label_that_her_encoding_cannot_hold(refusal):
    write_rows("t.csv", table(("café", "thé")), "cp1252")
    write_rows("labels.csv", [["id", "label"], ["r0", "кошка"], ["r1", "thé"]])
    assert "cp1252, which has no 'кошка'" in refusal("t.csv", "--labels", "labels.csv", "--full", "-o", "out.csv")


@pytest.mark.parametrize(("limit", "full"), [("ROWS", []), ("ROWS", ["--full"]), ("COLUMNS", ["--full"])])
def test_more_than_excel_holds(refusal, monkeypatch, limit, full):
    monkeypatch.setattr(tables, f"EXCEL_{limit}", 8)
    assert f"at most 8 {limit.lower()}" in refusal("t.csv", *full, "-o", "out.xlsx")
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_a_workbook_that_can_be_read_but_not_copied(refusal):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(table()):
            sheet.write_row(number, 0, row)
    rewrite("t.xlsx", {SHEET: parts_of("t.xlsx")[SHEET].replace(b"<pageMargins", b"<a b='&'/><pageMargins")})
    assert "Cannot copy the workbook t.xlsx" in refusal("t.xlsx", "--full", "-o", "out.xlsx")


def test_a_column_that_parquet_cannot_hold(refusal):
    header, *rows = table()
    pd.DataFrame(rows, columns=header).assign(mixed=[1, "a"] * 15).to_json("t.jsonl", orient="records", lines=True)
    assert "Cannot write out.parquet" in refusal("t.jsonl", "--full", "-o", "out.parquet")
