"""Files as programs and people really write them give what a clean one gives, or an error that names the cause."""

import datetime
import gzip
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import latentune as lt
from latentune.preprocessing import fit_preprocessing

ROWS = 240  # more than are surveyed
PETS = pd.DataFrame(
    {
        "id": [f"{row:04}" for row in range(ROWS)],
        "weight": np.random.default_rng(0).uniform(1, 9, ROWS).round(2),
        "colour": ["black", "white"] * (ROWS // 2),
        "label": ["cat", "dog", "fox"] * 6 + [""] * (ROWS - 18),
    }
)
CSV = PETS.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
FULL_WIDTH = {code: 0xFEE0 + code for code in b"0123456789."}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="t.csv", **settings):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content if isinstance(content, bytes) else content.encode())
    return lt.load_data(name, **settings)


def assert_pets(data):
    assert data.ids.tolist() == PETS["id"].tolist()
    assert data.label_names.tolist() == PETS["label"].tolist()
    assert list(data.items.columns) == ["weight", "colour"]
    np.testing.assert_allclose(data.items.find("weight").checked_numbers(), PETS["weight"], rtol=1e-12)
    assert data.items.find("colour").texts().tolist() == PETS["colour"].tolist()


def workbook(frame=PETS):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(row)
    return book


def saved(book, **settings):
    book.save("t.xlsx")
    return lt.load_data("t.xlsx", **settings)


TEXTS = {
    "fenced": f"```csv\n{CSV}```\n",
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---:,---,---", *BODY.split()]),
    "units": f"{HEADER}\n,kg,,\n{BODY}",
    "units in brackets": f"{HEADER}\n,(kg),[name],-\n{BODY}",
    "full-width digits": PETS.assign(weight=PETS["weight"].astype(str).str.translate(FULL_WIDTH)).to_csv(index=False),
    "a NUL": CSV.replace("black", "bl\0ack", 1),
    "a footer": f"{CSV}Mean,5.0,,\nSD,2.3,,\nn,240,,\n",
    "a footer after a gap": f"{CSV}\nAverage:,5.0,,\nStd. dev.,2.3,,\n",
    "a footer and a note": f"{CSV}count,240,,\nMean,5.0,,\nCV (%),2.3,,\nNote: weighed twice\n",
    "fenced under prose": f"Here it is:\n```\n{CSV}```\nAnything else?\n",
    "late trailing commas": f"{CSV.rstrip()},,,\n",
    "rows in quotes": "".join(f'"{line}"\n' for line in CSV.split()),
    "the header again": f"{CSV[: CSV.index('0220')]}{HEADER}\n{CSV[CSV.index('0220') :]}",
    "decimal commas": PETS.to_csv(index=False, sep=";", decimal=","),
    "old line ends": f"Pets\r\r{CSV.replace(chr(10), chr(13))}",
    "two header rows": f"Pet,weight,colour,Pet\nid,,,label\n{BODY}",
    "UTF-16 with no mark": CSV.encode("utf-16-le"),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_as_it_is_saved_or_pasted(kind):
    assert_pets(read(TEXTS[kind]))


def write_xls(name):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Pets")
    for (row, column), cell in np.ndenumerate(np.vstack([list(PETS), PETS.to_numpy()])):
        sheet.write(row, column, cell)
    book.save(name)


WRITERS = {
    "t.csv.gz": lambda name: PETS.to_csv(name, index=False),
    "t.txt": lambda name: PETS.to_csv(name, index=False, sep="\t"),
    "t.jsonl": lambda name: PETS.replace("", None).to_json(name, orient="records", lines=True),
    "t.xlsm": lambda name: shutil.move(saved(workbook()).name, name),
    "t.ods": lambda name: PETS.to_excel(name, index=False),
    "t.xls": write_xls,
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats(name):
    WRITERS[name](name)
    assert_pets(lt.load_data(name))
    assert lt.load_data(PETS.drop(columns="label"), labels=name).label_names.tolist() == PETS["label"].tolist()


@pytest.mark.parametrize("name", [*WRITERS, "t.xlsx", "t.parquet"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(lt.LatentuneError, match=name):
        read(b"PK\3\4", name)


def test_other_encodings_are_named_and_can_be_given():
    japanese = CSV.replace("cat", "猫").replace("dog", "犬").replace("fox", "狐、大")
    with pytest.raises(lt.LatentuneError, match="--encoding"):
        read(japanese.encode("cp932"))
    assert read(japanese.encode("cp932"), encoding="cp932").classes == ("犬", "狐、大", "猫")
    assert "кошка" in read(CSV.replace("cat", "кошка").encode("cp1251"), encoding="cp1251").classes


@pytest.mark.parametrize(("first", "second"), [(24, 39), (220, 221)])
def test_two_stray_quotes_do_not_swallow_the_rows_between(first, second):
    lines = [f"{line}\t{'ok' if row not in (first, second) else chr(34)}" for row, line in enumerate(CSV.split())]
    with pytest.raises(lt.LatentuneError, match=f"row {first + 1}: a quote"):
        read("\n".join(lines).replace("\t", ","))


def test_text_may_hold_commas_and_lines():
    letters = pd.DataFrame({"text": ["Hello,\nit broke, again, today\nthanks", "ok"], "label": ["a", "b"]})
    assert read(letters.to_csv(index=False)).items.find("text").texts().tolist() == letters["text"].tolist()


@pytest.mark.parametrize("upper", ["Image,Cells,Cells,Nuclei,Nuclei", "Image,Cells,,Nuclei,"])
def test_two_rows_of_headings_are_joined(upper):
    data = read(f"{upper}\nNumber,Area,Size,Area,Size\n1,2,3,4,5\n1,6,7,8,9\n")
    assert list(data.items.columns) == ["Image Number", "Cells Area", "Cells Size", "Nuclei Area", "Nuclei Size"]
    assert len(data) == 2


def test_headings_over_gaps_are_joined_and_a_first_item_is_no_heading():
    data = read("id,Cells,,Nuclei,,label\n,Area,Mean,Area,Mean,\na,1,2,3,4,x\nb,5,6,7,8,\n")
    assert list(data.items.columns) == ["Cells Area", "Cells Mean", "Nuclei Area", "Nuclei Mean"]
    with pytest.raises(lt.LatentuneError, match="Rename one"):
        read("id,col,col,x\na,red,blue,\nb,red,red,2\nc,blue,red,3\n")


@pytest.mark.parametrize(
    "content",
    [
        "id,grade,x\na,good,1\nb,poor,2\nc,good,4\nd,average,3\n",
        "state,x\nAL,1\nND,2\nOH,4\nSD,3\n",
        "id,x,y\na,failed,failed\nb,1,2\nc,3,4\nd,5,6\n",
        'id,x,note,y\na,1,"Paid $1,200,000\nthen 3,400",2\nb,1,,2\nc,3,,4\nd,5,,6\n',
        "0.5 0.1 0.7\n1 2 3\n4 5 6\n7 8 9\n",
    ],
)
def test_rows_that_only_look_odd_are_items(content):
    assert len(read(content)) == 4


def test_western_european_text_is_not_taken_for_japanese():
    assert "ação" in read(CSV.replace("cat", "ação").replace("dog", "não").encode("cp1252")).classes


def test_a_first_row_with_a_mistyped_number_is_not_taken_for_units():
    with pytest.raises(lt.LatentuneError, match=r"row 2, column 'weight': 'heavy'"):
        fit_preprocessing(read(f"{HEADER}\nx,heavy,black,cat\n{BODY}"), None)


def test_a_workbooks_cells_keep_their_types():
    book = workbook(pd.DataFrame({"x": [4.131, "6,87", "10,64"], "took": [datetime.time(2, 30), "0:45", None]}))
    columns = saved(book).items.columns
    assert columns["x"].checked_numbers().tolist() == [4.131, 6.87, 10.64]
    np.testing.assert_array_equal(columns["took"].checked_numbers(), [2.5, 0.75, np.nan])


def test_a_merged_value_fills_its_range_and_a_merged_title_does_not():
    book = workbook(pd.DataFrame({"x": [1, 2, 4, 8], "animal": ["a", None, "b", None], "id": list("wxyz")}))
    book.active.insert_rows(1)
    book.active["A1"] = "Trial"
    book.active["C1"] = 2024
    for cells in ("A1:B1", "B3:B4", "B5:B6"):
        book.active.merge_cells(cells)
    assert saved(book, group_column="animal").groups.tolist() == list("aabb")


def test_a_hidden_worksheet_is_not_read():
    book = workbook()
    hidden = book.copy_worksheet(book.active)
    hidden.append(["old", 1, "red", "cat"])
    hidden.sheet_state = "hidden"
    assert_pets(saved(book))


def test_a_stray_cell_is_passed_over_or_named():
    book = workbook()
    book.active["E20000"] = " "
    book.active["XFD1048576"].number_format = "0%"
    assert_pets(saved(book))
    book.active["CC1048576"] = " "
    with pytest.raises(lt.LatentuneError, match="cell CC1048576"):
        saved(book)


def test_packed_text_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("latentune.io.readers.archives.ALWAYS_ALLOWED_OF_GZ", 1000)
    with pytest.raises(lt.LatentuneError, match="100 times"):
        read(gzip.compress(b"1,2\n" * 100_000), "t.csv.gz")


def test_whole_labels_written_two_ways_are_one_class():
    assert read("x,label\n1,1\n2,1.0\n3,2.0\n4,2\n5,2.10\n6,2.1\n").label_names.tolist() == [*"1122", "2.10", "2.1"]


def test_placeholders_stay_labels_until_they_are_named(capsys):
    content = "x,label\n1,cat\n2,?\n3,NA\n4,Unknown\n"
    assert len(read(content).classes) == 4
    assert "'?', 'NA', 'Unknown' as labels" in (said := capsys.readouterr().err) and "--unlabelled" in said
    assert read(content, unlabelled=["?", "NA", "unknown"]).label_names.tolist() == ["cat", "", "", ""]
    assert capsys.readouterr().err == ""


def test_one_long_label_is_held_once():
    names = lt.load_data(PETS.assign(label=["x" * 100_000, *PETS["label"][1:]])).label_names
    assert len(names[0]) == 100_000
    assert names.nbytes < 100 * ROWS


@pytest.mark.parametrize(
    ("frame", "hint"),
    [
        (PETS.rename(columns={"label": "animal"})[["animal", "weight"]], "add --label-column 'animal'"),
        (PETS.assign(label=""), "Fill in the column 'label'"),
        (PETS.drop(columns="label"), "Add a column called 'label'"),
    ],
)
def test_the_hint_for_missing_labels_is_true(frame, hint):
    with pytest.raises(lt.LatentuneError, match=hint):
        lt.label(frame)


@pytest.mark.parametrize(
    "late_row",
    ["", "id,weight,note", 'x,1,"two\nlines"', "x,n/a,a", "x,1", "x,1,a,2", "x,1,a,NA", "x,1,a,b,c", 'x,1,"a', "7,1,a"],
)
def test_a_file_that_pandas_reads_in_parts_gives_what_it_does_whole(late_row):
    """pandas splits a file of over 5 MB among threads, but never a packed one."""
    note = np.random.default_rng(0).bytes(80).hex()
    rows = [f"{row},{row / 8},{note}" for row in range(36_000)]
    content = "\r\n".join(["\ufeffid,weight,note", *rows[:30_000], late_row, *rows[30_000:]]).encode()

    def outcome(content, name):
        try:
            data = read(content, name)
        except lt.LatentuneError as error:
            return str(error).replace(name, "")
        return data.ids.tolist(), [(list(each.lines), list(each.texts())) for each in data.items.columns.values()]

    assert outcome(content, "t.csv") == outcome(gzip.compress(content, 0), "t.csv.gz")


def test_two_stray_quotes_in_a_narrow_table_swallow_no_rows(tmp_path):
    lines = [f"message number {number} is here,{'xy'[number % 2]}" for number in range(20)]
    lines[5], lines[7] = '"so it begins,', 'a 5" disk,'
    (tmp_path / "rows.csv").write_text("\n".join(["text,label", *lines]))
    with pytest.raises(lt.LatentuneError, match="row 7: a quote"):
        lt.load_data(tmp_path / "rows.csv")
