"""Her labels and ours in one sheet: it never holds two answers, and no correction is dropped."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from handing_back import answers, hand_back, read_rows, table, write_rows

import latentune as lt
from latentune.io.writers.sheets import check_corrections, full_frame, write_full
from latentune.io.writers.tables import write_table

READERS = {
    ".csv": pd.read_csv,
    ".xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    ".parquet": pd.read_parquet,
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(**settings):
    header, *rows = table(**settings)
    return pd.DataFrame(rows, columns=header)


@pytest.mark.parametrize("suffix", READERS)
def test_her_later_word_goes_into_her_column(suffix, capsys):
    write_table(frame(), f"t{suffix}")
    later = ["c1", "c1", "", *["c0", "c1", "c2"] * 3, *[""] * 18]
    hand_back(f"t{suffix}", f"out{suffix}", labels=later)
    out = READERS[suffix](f"out{suffix}").fillna("")
    assert out["label"].tolist() == ["c1", "c1", "c2", *later[3:]]
    assert "changed 1 cell of 'label': 'r0'" in capsys.readouterr().err


def test_so_it_does_in_a_copy_of_single_cell_data():
    import anndata

    cells = anndata.AnnData(frame()[["x", "y"]].to_numpy(), frame().set_index("id")[["label"]])
    hand_back(cells, "out.h5ad", labels=["c1", "c1", *[""] * 28])
    assert anndata.read_h5ad("out.h5ad").obs["label"].tolist()[:3] == ["c1", "c1", "c2"]


def test_labels_that_are_numbers_can_be_overruled():
    frame().assign(label=pd.array([1, 2, *[None] * 28], "Int64")).to_parquet("t.parquet")
    hand_back("t.parquet", "out.parquet", labels=["2", "2", "x", *[""] * 27])
    assert lt.load_data("out.parquet").label_names[:4].tolist() == ["2", "2", "x", ""]


def test_a_label_that_is_only_spelt_otherwise_is_not_touched():
    Path("t.csv").write_text("x,label\n1, 1\n2,1.0\n3,2\n4,?\n")
    hand_back("t.csv", "out.csv", unlabelled="?")
    assert [row[1] for row in read_rows("out.csv")] == ["label", " 1", "1.0", "2", "?"]


def test_a_label_that_she_took_away_leaves_her_column():
    write_rows("t.csv", table())
    before = lt.load_data("t.csv")
    data = before.with_labels(["", *before.label_names[1:]])
    write_full(replace(data, is_withdrawn=before.labels >= 0), answers(data), "out.csv")
    assert [row[3] for row in read_rows("out.csv")[1:3]] == ["", "c1"]


def test_the_summary_counts_the_cells_changed():
    result = lt.label(
        lt.load_data(frame(), labels=["c1", "c0", "c2", *["c0", "c1", "c2"] * 3, *[""] * 18]), full=True, steps=2
    )
    assert result.summary["labels_changed"] == 2
    assert "changed 2 of those" in str(result)
    assert result.table["label"][:12].tolist() == result.table["latentune_label"][:12].tolist()


def earlier_output():
    data = lt.load_data(frame(count=60))
    return full_frame(data, answers(data))


def rows_refused(earlier, name="earlier.csv", **dialect):
    earlier.to_csv(name, index=False, **dialect) if name.endswith(".csv") else write_table(earlier, name, force=True)
    try:
        check_corrections(lt.load_data(name))
    except lt.LatentuneError as error:
        assert "into the column 'label'" in str(error)
        return [int(row) for row in re.search(r"\((.*?)\)", str(error))[1].split(",")]
    return []


@pytest.mark.parametrize(("name", "dialect"), [("t.csv", {}), ("t.csv", {"sep": ";", "decimal": ","}), ("t.xlsx", {})])
def test_corrections_typed_over_ours_are_refused_by_row(name, dialect):
    earlier = earlier_output()
    assert rows_refused(earlier, name, **dialect) == []
    # A given label, a guess to its runner-up, one to a third class, and one to a new class.
    earlier.loc[[0, 30, 33, 36], "latentune_label"] = ["c2", "c1", "c2", "new"]
    assert rows_refused(earlier, name, **dialect) == [2, 32, 35, 38]
    assert rows_refused(earlier[::-1], name, **dialect) == [25, 28, 31, 61]
    earlier.loc[[0, 30, 33, 36], "label"] = ["c2", "c1", "c2", "new"]
    assert rows_refused(earlier, name, **dialect) == []


@pytest.mark.parametrize("decimals", [2, 4, 6, 7])
def test_corrections_in_her_own_column_are_no_cause_for_alarm(decimals):
    earlier = earlier_output().round(decimals)
    earlier.loc[[0, 1, 30, 33], "label"] = ["c1", "", "c2", "new"]
    assert rows_refused(earlier) == []
    assert rows_refused(earlier.replace("c1", "renamed")) == []
    assert rows_refused(earlier.drop(columns=["latentune_novelty", "latentune_runner_up"])) == []


def test_without_check_digits_a_label_that_cannot_be_ours_still_shows():
    earlier = earlier_output().round(4)
    earlier.loc[[30, 36], "latentune_label"] = ["c1", "new"]
    assert rows_refused(earlier) == [32, 38]
    with pytest.raises(lt.LatentuneError, match="changed in 2 rows"):
        lt.label("earlier.csv")


def test_a_lone_sign_is_no_formula():
    write_table(frame(classes=("+", "-", "+/-")).assign(phone="+44 20 7946"), "t.parquet")
    hand_back("t.parquet", "out.csv")
    assert [row[3:6] for row in read_rows("out.csv")[1:4]] == [
        [sign, "'+44 20 7946", sign] for sign in ("+", "-", "+/-")
    ]


def test_one_set_of_codes_typed_twice_is_no_renaming():
    data = lt.load_data(frame(classes=("a", "b", "a;c"), count=60))
    earlier = full_frame(data, answers(data).assign(runner_up="a;b"))
    assert rows_refused(earlier.replace("a;c", "a;d").assign(latentune_runner_up="d")) == []
    earlier.loc[[30, 31], "latentune_label"] = "a;b"
    earlier.loc[[30, 31], "latentune_runner_up"] = "none"
    assert rows_refused(earlier) == [32, 33]


@pytest.mark.parametrize(
    ("name", "read"),
    [("t.csv", pd.read_csv), ("t.xlsx", partial(pd.read_excel, engine="openpyxl")), ("t.parquet", pd.read_parquet)],
)
def test_columns_that_only_an_earlier_run_gave_are_emptied(name, read):
    write_table(frame().assign(latentune_low=1.5, latentune_p_gone=0.5, latentune_notes="mine"), name)
    hand_back(name, f"out-{name}")
    table = read(f"out-{name}")
    assert table[["latentune_low", "latentune_p_gone"]].isna().all(axis=None)
    assert set(table["latentune_notes"]) == {"mine"}
