"""Later labels go back into a sheet's tick columns, in the way that it ticks."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from conftest import heard

import latentune as lt
from latentune.io.writers.sheets import labels_changed, write_full

CODES = ["delivery", "price, fees"]
BEFORE = ["price, fees", "delivery;price, fees", "delivery", "delivery", "", ""]
AFTER = ["price, fees", "delivery;staff", "none", "", "delivery", ""]
HEADING = object()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(labels, codes, tick, zero):
    def cell(label, code):
        return (code if tick is HEADING else tick) if code in label else zero if label else None

    columns = {code: pd.Series([cell(label, code) for label in labels], dtype=object) for code in codes}
    return pd.DataFrame({"id": list("abcdef"), "size": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5], **columns})


def save(frame, path):
    getattr(frame, {".xlsx": "to_excel", ".csv": "to_csv", ".parquet": "to_parquet"}[path.suffix])(path, index=False)


def cells_of(path):
    """The user's own, each with its type."""
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path, dtype_backend="pyarrow")
    elif path.suffix == ".xlsx":
        frame = pd.read_excel(path, dtype=object, engine="openpyxl")
    else:
        frame = pd.read_csv(path, dtype=str)
    return {name: list(map(repr, own)) for name, own in frame.items() if not name.startswith("latentune_")}


def written(path, output, labels=AFTER, codes=CODES):
    """As `label --labels --full` does, where a label that is left out was taken away. Gives what it said."""
    pd.DataFrame({"id": list("abcdef"), "label": labels}).to_csv("labels.csv", index=False)
    data = lt.load_data(path, label_column=codes, labels="labels.csv")
    data = replace(data, is_withdrawn=data.labels < 0)
    assessed = pd.DataFrame({"label": [each or "none" for each in labels], "status": "given", "novelty": 0.5})
    return labels_changed(data), heard(write_full, data, assessed, output)[1]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("marks", [(1, 0), ("yes", "No"), (True, False), ("x", None), (HEADING, None)], ids=range(5))
def test_the_ticks_are_as_if_she_had_made_them(marks, form):
    path, output, meant = (Path(f"{name}.{form}") for name in ("sheet", "full", "meant"))
    codes = [*CODES, "staff", *["none"] * (marks[1] is None)]
    save(sheet(BEFORE, CODES, *marks), path)
    save(sheet(AFTER, codes, *marks), meant)
    changed, said = written(path, output)
    assert cells_of(output) == cells_of(meant)
    assert changed == 3 and "3 rows of the tick columns" in said and "new tick columns, 'staff'" in said
    assert lt.load_data(output, label_column=codes).label_names.tolist() == AFTER


def test_a_column_that_was_added_is_used_again_and_no_other_is_overwritten():
    save(sheet(BEFORE, CODES, 1, 0), Path("sheet.csv"))
    written("sheet.csv", "once.csv")
    written("once.csv", "twice.csv", ["staff", "delivery;size", *AFTER[2:]])
    twice = pd.read_csv("twice.csv")[:2]
    assert twice[["staff", "size", "size (code)"]].to_numpy().tolist() == [[1, 0.5, 0], [0, 1.5, 1]]


@pytest.mark.parametrize(("own", "meant"), [(BEFORE, AFTER), (list("uvwxyz"), list("uvwxyz"))])
def test_a_label_column_follows_the_ticks_only_if_it_repeats_them(own, meant):
    save(sheet(BEFORE, CODES, 1, 0).assign(label=own), Path("sheet.csv"))
    written("sheet.csv", "full.csv")
    assert pd.read_csv("full.csv", keep_default_na=False)["label"].tolist() == meant
    assert lt.load_data("full.csv", label_column=[*CODES, "staff"]).label_names.tolist() == AFTER
