"""For generated sheets, every cell of hers comes back from --full unchanged. $SHEETS sets how many of each kind."""

import csv
import datetime
import io
import os
import random
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from handing_back import OURS, SHEET, hand_back, parts_of, read_rows, stored_cells
from python_calamine import CalamineWorkbook

SEEDS = range(int(os.environ.get("SHEETS", 8)))
WORDS = {
    "utf-8": ["ねこ", "кошка", "α😀"],
    "utf-16-le": ["ねこ", "Größe", "😀"],
    "utf-16-be": ["犬", "кошка", "é"],
    "cp1252": ["café", "Größe", "5 €"],
    "cp1251": ["кошка", "собака", "ёж"],
    "cp932": ["ねこ", "ソ表", "あ"],
    "cp1250": ["kočka", "kůň", "pes"],
    "gb18030": ["猫", "狗", "鸟"],
}
TEXTS = ["=A1", " padded ", 'a "b", c; d|e', "two\nlines", "two\r\nlines", "NA", "'+1", "+", "", "<&>", "_x0041_"]
NUMBERS = ["007", "1.10", "1e5", "12345678901234567890", "0.30000000000000004", "-0", "01/02/2024", "1-2"]


def write_text(chance):
    """Writes hers.csv or hers.tsv. Gives its name, the text of each record, and how to read it."""
    encoding, delimiter = chance.choice(list(WORDS)), chance.choice(",;\t|")
    words, mark = WORDS[encoding], chance.choice(".,") if delimiter in ";\t" else "."
    has_bom = encoding.startswith("utf-16") or (encoding == "utf-8" and chance.random() < 0.5)
    order = chance.sample(range(5), 5)
    rows = [["id", "size", "note", "code", "label"]]
    for row in range(24):
        size = f"{10 * (row % 3) + chance.random():.2f}".replace(".", mark)
        note = chance.choice(TEXTS + words)
        rows.append([f"{row:03}", size, note, chance.choice(NUMBERS), words[row % 3] if row < 9 else ""])
    rows = [[row[place] for place in order] for row in rows]
    rows.insert(chance.randrange(2, 40), [])
    rows[:0] = chance.choice([[], [], [["Trial 3"], []]])
    quoting = chance.choice([[csv.QUOTE_MINIMAL], [csv.QUOTE_ALL], [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]])
    line_ends = chance.choice([["\n"], ["\r\n"], ["\r\n", "\n"]])
    records = [(f"sep={delimiter}", line_ends[0])] if chance.random() < 0.1 else []
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=chance.choice(quoting)).writerow(row)
        records.append((line.getvalue().removesuffix("\r\n"), chance.choice(line_ends)))
    records[0] = ("\ufeff" * has_bom + records[0][0], records[0][1])
    if records[-1][0] and chance.random() < 0.3:
        records[-1] = (records[-1][0], "")
    name = "hers.tsv" if delimiter == "\t" and chance.random() < 0.7 else "hers.csv"
    Path(name).write_bytes("".join(map("".join, records)).encode(encoding))
    return name, records, {"encoding": encoding, "delimiter": delimiter}


def assert_text_is_kept(output, records, reading):
    """Each record of hers is there to the letter, and only our five cells stand between it and its line end."""
    rest = Path(output).read_bytes().decode(reading["encoding"])
    added = []
    for text, line_end in records:
        assert rest.startswith(text)
        rest = rest[len(text) :]
        ours = rest.split("\n")[0].removesuffix("\r")
        assert rest[len(ours) :].startswith(line_end)
        rest = rest[len(ours + line_end) :]
        added += csv.reader([ours] if ours else [], delimiter=reading["delimiter"])
    assert rest == ""
    assert added[0] == ["", *OURS]
    assert [len(cells) for cells in added] == [6] * 25
    assert [cells[1] for cells in added[1:10]] == WORDS[reading["encoding"]] * 3


def given_encoding(reading):
    return None if reading["encoding"].startswith("utf") else reading["encoding"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_text_file(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, records, reading = write_text(random.Random(seed))
    hand_back(name, f"once-{name}", encoding=given_encoding(reading))
    assert_text_is_kept(f"once-{name}", records, reading)
    hand_back(f"once-{name}", f"twice-{name}", encoding=given_encoding(reading))
    assert Path(f"twice-{name}").read_bytes() == Path(f"once-{name}").read_bytes()
    # Other labels change her label cells, and no others.
    words = WORDS[reading["encoding"]]
    hand_back(name, f"later-{name}", encoding=given_encoding(reading), labels=[words[1]] * 12 + [""] * 12)
    changed = [
        (old, new)
        for before, after in zip(read_rows(name, **reading), read_rows(f"later-{name}", **reading), strict=True)
        for old, new in zip(before, after, strict=False)
        if old != new
    ]
    assert changed == [(old, words[1]) for old in [words[0], words[2]] * 3 + [""] * 3]


def write_book(chance):
    """Writes hers.xlsx, with one of two libraries. Gives the row of its header, from 0."""
    top = chance.choice([0, 0, 2])
    rows = [["id", "size", "note", "long", "day", "double", "group", "label"]]
    for row in range(24):
        size = 10 * (row % 3) + chance.random()
        long = chance.choice([0.1 + 0.2, 2**53 + 2, 1e-300, "12345678901234567890", True])
        day = datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=chance.randrange(10**8))
        note = chance.choice(TEXTS[1:] + WORDS["utf-8"])
        rows.append([f"{row:03}", size, note, long, day, f"=2*B{top + row + 2}", f"g{row}", "abc"[row % 3] * (row < 9)])
    merged = [(top + row, 6, top + row + chance.randrange(1, 3), 6) for row in chance.sample(range(1, 22, 3), 3)]
    merged += [(0, 0, 0, chance.randrange(1, 14))] if top else []
    chance.choice([with_xlsxwriter, with_openpyxl])(rows, top, merged, chance)
    return top


def with_xlsxwriter(rows, top, merged, chance):
    options = {"date_1904": chance.random() < 0.5, "default_date_format": "dd.mm.yy hh:mm"}
    with xlsxwriter.Workbook("hers.xlsx", options) as book:
        sheet = book.add_worksheet("Her <data>")
        for cells in merged:
            sheet.merge_range(*cells, "Trial")
        for number, row in enumerate(rows, top):
            sheet.write_row(number, 0, row)
            if number > top:
                sheet.write_formula(number, 5, row[5], None, 2 * row[1])
        sheet.write_rich_string(top + 3, 2, "a ", book.add_format({"bold": True}), "bold word")
        sheet.write_comment(top + 1, 1, "weighed twice")
        sheet.insert_textbox(2, 15, "Mine")
        sheet.add_sparkline(top + 30, 0, {"range": "B4:B9"})
        sheet.conditional_format(top + 1, 1, top + 24, 1, {"type": "data_bar", "data_bar_2010": True})
        sheet.data_validation(top + 1, 7, top + 24, 7, {"validate": "list", "source": list("abc")})
        book.add_worksheet("Notes").write_formula(0, 0, '="mi"&"ne"', None, "mine")


def with_openpyxl(rows, top, merged, chance):
    book = openpyxl.Workbook(iso_dates=chance.random() < 0.5)
    book.epoch = chance.choice([book.epoch, datetime.datetime(1904, 1, 1)])
    for row in [["Trial"], []][:top] + rows:
        book.active.append(row)
    for first, left, last, right in merged:
        book.active.merge_cells(None, first + 1, left + 1, last + 1, right + 1)
    book.save("hers.xlsx")


def assert_book_is_kept(output, top):
    before, after = stored_cells("hers.xlsx"), stored_cells(output)
    assert {address: after[address] for address in before} == before
    assert len(after) == len(before) + 5 * 25
    hers, copy = parts_of("hers.xlsx"), parts_of(output)
    assert list(copy) == list(hers)
    edited = {SHEET, "xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"}
    assert {name for name in hers if hers[name] != copy[name]} <= edited
    old, new = (CalamineWorkbook.from_path(name).get_sheet_by_index(0) for name in ("hers.xlsx", output))
    assert new.merged_cell_ranges == old.merged_cell_ranges
    assert [row[:8] for row in new.to_python()] == old.to_python()
    assert [cell.value for cell in openpyxl.load_workbook(output).active[top + 1]][8:13] == OURS


@pytest.mark.filterwarnings("ignore:.* extension is not supported")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_workbook(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    top = write_book(random.Random(seed))
    hand_back("hers.xlsx", "once.xlsx")
    assert_book_is_kept("once.xlsx", top)
    hand_back("once.xlsx", "twice.xlsx")
    assert parts_of("twice.xlsx") == parts_of("once.xlsx")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* extension is not supported")
@pytest.mark.parametrize("seed", range(100, 103))
def test_through_the_command_line(cli, seed):
    quick = ("--full", "--steps", 2, "--text-backbone", "ngrams")
    name, records, reading = write_text(random.Random(seed))
    encoding = ("--encoding", reading["encoding"]) if given_encoding(reading) else ()
    cli("label", name, "-o", f"out-{name}", "--drop-column", "code", *quick, *encoding)
    assert_text_is_kept(f"out-{name}", records, reading)
    top = write_book(random.Random(seed))
    cli("label", "hers.xlsx", "-o", "out.xlsx", "--drop-column", "long", *quick)
    assert_book_is_kept("out.xlsx", top)
