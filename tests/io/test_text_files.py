"""From a text file's bytes to its cells, and back."""

import csv
from pathlib import Path

import pytest
from handing_back import OURS, hand_back, read_rows, table, write_rows

import latentune as lt


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("labelled", [9, 30])
@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp932", ("ねこ", "犬", "鳥類")),
        ("cp932", ("ねこ", "いぬ", "まあ")),
        ("cp1251", ("кошка", "собака", "птица")),
        ("cp1250", ("kočka", "kůň", "pes")),
        ("gbk", ("猫", "狗", "鸟")),
    ],
)
def test_another_encoding_is_refused_or_comes_back_as_it_was(encoding, classes, labelled):
    write_rows("t.csv", hers := table(classes, labelled=labelled), encoding)
    try:
        hand_back("t.csv", "out.csv")
    except lt.LatentuneError as error:
        assert "--encoding" in str(error)
        hand_back("t.csv", "out.csv", encoding=encoding)
    rows = read_rows("out.csv", encoding)
    assert [row[3] for row in rows] == [row[3] for row in hers]
    assert {row[4] for row in rows[1:]} == set(classes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("classes", [("α", "β"), ("ação", "não", "pé"), ("قط", "كلب")])
def test_utf8_is_never_taken_for_another_encoding(encoding, classes):
    write_rows("t.csv", [row[2:] for row in table(classes, labelled=30)], encoding)
    assert set(lt.load_data("t.csv").classes) == set(classes)


def test_a_guess_shows_how_the_words_were_read(capsys):
    write_rows("t.csv", table(("café", "thé")), "cp1252")
    lt.load_data("t.csv")
    assert "read as cp1252, as in 'café', 'thé'" in capsys.readouterr().err


@pytest.mark.parametrize(("encoding", "cause"), [("klingon", "not known"), ("hex", "not known"), ("utf-8", "not text")])
def test_a_wrong_encoding_is_named(encoding, cause):
    write_rows("t.csv", table(("café", "thé")), "cp1252")
    with pytest.raises(lt.LatentuneError, match=cause):
        lt.load_data("t.csv", encoding=encoding)


@pytest.mark.parametrize(
    "odd", [('"It logs me out', 'it came today"'), ('"Great" product', '5" nail'), ('"never closed', "no"), ('"', '"')]
)
def test_quotes_in_a_tsv_that_quotes_nothing_are_text(odd):
    texts = ["one", odd[0], "two", '"so she said"', "three", odd[1], "four"]
    lines = ["text\tlabel", *(f"{text}\t{'ab'[row] if row < 2 else ''}" for row, text in enumerate(texts))]
    Path("t.tsv").write_text("\n".join(lines) + "\n")
    assert hand_back("t.tsv", "out.tsv").items.find("text").texts().tolist() == texts
    assert [line.rsplit("\t", 5)[0] for line in Path("out.tsv").read_text().splitlines()] == lines
    hand_back("t.tsv", "out.csv")
    assert [row[0] for row in read_rows("out.csv")[1:]] == texts


def test_such_quotes_among_uneven_rows_are_refused():
    Path("t.tsv").write_text('text\tlabel\none\ta\n"two\t\nthree\t\nfour"\t\nfive\n')
    with pytest.raises(lt.LatentuneError, match="row 3: a quote"):
        lt.load_data("t.tsv")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("text", ['"Great" product', "two\nlines", "a\ttab"])
def test_a_tsv_that_quotes_as_a_csv_does_is_read_so(text, quoting):
    write_rows("t.tsv", [["text", "label"], ["one", "a"], [text, "b"], ["two", ""]], delimiter="\t", quoting=quoting)
    assert lt.load_data("t.tsv").items.find("text").texts().tolist() == ["one", text, "two"]


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ('"A" "B" "C"\n"p" 1 0 5\n"q" 2 3 6\n"r" 4 NA 7\n', "567"),
        ("A B C\r\np 1 0 5\r\nq 2 3 6\r\nr 4 0 7\r\n", "567"),
        ('"A" "B" "C"\n"p" 1 0 "x, y"\n"q" 2 3 "a \\"b\\" c"\n"r" 4 NA ""\n', ["x, y", 'a "b" c', ""]),
        ("id   A  B  C\np    1  0  5 \nq    2  3  6 \nr    4 10  7 \n", "567"),
    ],
)
def test_cells_with_spaces_between_them(content, last):
    Path("t.txt").write_text(content, newline="")
    Path("t.csv").write_text(content, newline="")
    for data in (hand_back("t.txt", "a.csv"), hand_back("t.csv", "b.csv"), *map(lt.load_data, ("a.csv", "b.csv"))):
        assert (data.ids.tolist(), list(data.items.columns)) == (list("pqr"), list("ABC"))
        assert data.items.find("A").checked_numbers().tolist() == [1, 2, 4]
        assert data.items.find("C").texts().tolist() == list(last)


@pytest.mark.parametrize(
    ("content", "start"),
    [
        ("x;label\r\n1,5;a\r\n2,5;b", "1,5;a;a;0,75;given;b;-0,7485"),
        ('"x","label"\n1.5,"a"\n2.5,"b"\n', '1.5,"a","a",0.75,"given","b",-0.7485'),
        ('"x","label"\n"1,5","a"\n"2,5","b"\n', '"1,5","a","a","0,75","given","b","-0,7485'),
        ("x,label\r1.5,a\r2.5,b\r", "1.5,a,a,0.75,given,b,-0.7485"),
    ],
)
def test_our_cells_are_written_as_hers_are(content, start):
    Path("t.csv").write_text(content, newline="")
    hand_back("t.csv", "out.csv")
    lines, hers = Path("out.csv").read_bytes().decode().splitlines(True), content.splitlines(True)
    assert lines[1].startswith(start)
    assert [line[len(line.rstrip()) :] for line in lines] == [line[len(line.rstrip()) :] for line in hers]


def test_the_name_of_the_output_may_ask_for_another_separator():
    write_rows("t.csv", [["x", "note"], ["1", "a, b"], ["2", "c\td"]])
    hand_back("t.csv", "out.tsv")
    rows = read_rows("out.tsv", delimiter="\t")
    assert ([row[:2] for row in rows], rows[0][2:]) == (read_rows("t.csv"), OURS)
