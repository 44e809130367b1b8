import numpy as np
import openpyxl
import pandas as pd
import pytest

import latentune as lt
from latentune.io.readers.annotations import read_factor_labels
from latentune.io.writers.tables import write_table

ITEMS = np.zeros((7, 2))
AWKWARD = ["=1+1", "+/+", "007", "NA", "'=kept", "-1", "#N/A"]


@pytest.mark.parametrize(
    "content",
    [
        "id,label\n0,007\n2,NA\n3,é\n".encode(),
        "\ufeffLabel ; ID\r\n007;0\r\n\r\nNA;2\r\né;3\r\n;4\r\n".encode(),
        "My labels, second try\n\nid\tnote\tlabel\n0\t\t007\n2\ta, b\tNA\n3\t\té\n".encode("utf-16"),
        'sep=,\n"id", "label",\n0, "007",\n2,NA,\n3,é'.encode("cp1252"),
    ],
)
def test_labels_as_people_save_them(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content)
    assert lt.load_data(ITEMS, labels=tmp_path / "labels.csv").label_names.tolist() == [
        "007",
        "",
        "NA",
        "é",
        "",
        "",
        "",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("file,class\n0,a\n", "'id', 'label'.*'file', 'class'"),
        ("id,label\n9,a\n", "does not have: '9'"),
        ("id,label\n0,a\n0,b\n", "row 3: '0' is labelled both"),
        ("id,label\n0,a,b\n", "row 2: more cells"),
        ('id,label\n0,"a\n1,b\n', "quote"),
    ],
)
def test_bad_labels(tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(lt.LatentuneError, match=message):
        lt.load_data(ITEMS, labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_written_labels_come_back_unchanged(tmp_path, suffix):
    write_table(pd.DataFrame({"id": list("0123456"), "label": AWKWARD}), tmp_path / f"t{suffix}")
    assert lt.load_data(ITEMS, labels=tmp_path / f"t{suffix}").label_names.tolist() == AWKWARD


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"id": ["@a"], "label": ["=1+1"], "score": [-1.5]})
    write_table(table, tmp_path / "t.csv")
    write_table(table, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'@a,'=1+1,-1.5"
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]] == ["s", "s", "n"]


def test_factor_labels_are_numbers_or_categories(tmp_path):
    (tmp_path / "f.csv").write_text("id;size;kind\n4;1,5;cat\n1;NA;dog\n2;-2,25;cat\n0;3;dog\n3;4;\n")
    positions, factors = read_factor_labels(tmp_path / "f.csv", lt.load_data(ITEMS))
    assert positions.tolist() == [4, 1, 2, 0, 3]
    np.testing.assert_array_equal(factors["size"][:, 0], [1.5, np.nan, -2.25, 3, 4])
    np.testing.assert_array_equal(factors["kind"], [[1, 0], [0, 1], [1, 0], [0, 1], [np.nan, np.nan]])


@pytest.mark.parametrize("cell", ["big", "1,234"])
def test_a_stray_word_or_an_ambiguous_number_is_named(tmp_path, cell):
    (tmp_path / "f.csv").write_text(f"id;size\n0;1\n1;{cell}\n2;3\n")
    with pytest.raises(lt.LatentuneError, match=f"row 3, column 'size': '{cell}'"):
        read_factor_labels(tmp_path / "f.csv", lt.load_data(ITEMS))
