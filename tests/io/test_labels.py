"""What the cells of a label column mean, and which classes are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentune as lt
from latentune.data.labels import check_classes
from latentune.preprocessing import fit_preprocessing


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(labels):
    return pd.DataFrame(
        {"id": [f"r{row}" for row in range(len(labels))], "x": np.arange(len(labels)) / 7, "label": labels}
    )


def read(labels, form):
    frame = table(labels)
    if form == "frame":
        return lt.load_data(frame)
    if form == "labels":
        frame[["id", "label"]].to_csv("labels.csv", index=False)
        return lt.load_data(frame.drop(columns="label"), labels="labels.csv")
    if form in ("json", "jsonl"):
        frame.to_json(f"t.{form}", orient="records", lines=form == "jsonl")
    else:
        getattr(frame, {"xlsx": "to_excel"}.get(form, f"to_{form}"))(f"t.{form}", index=False)
    return lt.load_data(f"t.{form}")


FORMS = ["frame", "labels", "csv", "xlsx", "parquet", "jsonl", "json"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        ([0, 1, 2, -1], ["0", "1", "2", ""]),
        ([0, 1, -1, -1, -1], ["0", "1", "", "", ""]),
        (["0", "1", "2", "-1", "", ""], ["0", "1", "2", "-1", "", ""]),
        ([-1, -1], ["", ""]),
        (["cat", "-1.0", "dog", "-1", "-1"], ["cat", "", "dog", "", ""]),
        (["cat", "-1", "dog", ""], ["cat", "-1", "dog", ""]),
        ([-1, 1, -1, -1], ["-1", "1", "-1", "-1"]),
        ([-1, 0, 1], ["-1", "0", "1"]),
        ([-2, -1, 0, 2], ["-2", "-1", "0", "2"]),
        ([["billing"], [], ['l\'été, "chaud"']], ["billing", "", 'l\'été, "chaud"']),
        ([[3], [10], [3]], ["3", "10", "3"]),
        (["[other]", "[0, 10]", "(10, 20]"], ["[other]", "[0, 10]", "(10, 20]"]),
    ],
)
def test_labels_as_programs_write_them(labels, meant, form):
    data = read(labels, form)
    assert data.label_names.tolist() == meant
    check_classes(data)


def test_either_reading_of_minus_one_is_named(capsys):
    read([0, 1, 2, -1], "csv")
    assert "-1 as no label, in 1 row" in capsys.readouterr().err
    read([-1, 0, 1], "csv")
    assert "--unlabelled '-1'" in capsys.readouterr().err


def test_minus_one_is_a_group_like_any_other():
    Path("labels.csv").write_text("id,label,animal\n0,a,-1\n1,b,2\n2,c,3\n")
    assert lt.load_data(np.eye(3), labels="labels.csv", group_column="animal").groups.tolist() == ["-1", "2", "3"]


SPELLINGS = [
    "grey seal",
    "grey  seal",
    "grey\xa0seal",
    "grey seal\u200b",
    "\ufeffgrey\u2009se\xadal",
    "\u202agrey seal\u202c",
]


@pytest.mark.parametrize("form", FORMS)
def test_labels_that_look_the_same_are_one_class(form):
    assert read([*SPELLINGS, "\u200b", "Grey seal"], form).label_names.tolist() == [*["grey seal"] * 6, "", "Grey seal"]


def test_invisible_characters_change_no_heading_category_or_number():
    frame = pd.DataFrame(
        {"kind": [*SPELLINGS, "otter", "otter"], "x": ["\u200e1.5", *"1234567"], "label\u200b": list("ab") * 4}
    )
    data = lt.load_data(frame)
    assert (data.classes, data.items.find("x").checked_numbers()[0]) == (("a", "b"), 1.5)
    assert fit_preprocessing(data, None).features[0].categories == ("grey seal", "otter")


def test_a_joiner_within_a_word_is_kept():
    persian = "می\u200cروم"
    assert lt.load_data(np.eye(2), labels=[persian, "a"]).label_names[0] == persian


def test_a_list_of_anything_but_objects_is_named():
    Path("t.json").write_text(json.dumps([[1, 2], [3, 4]]))
    with pytest.raises(lt.LatentuneError, match="not a list of JSON objects"):
        lt.load_data("t.json")


@pytest.mark.parametrize("verb", ["label", "audit", "suggest", "review", "finetune"])
def test_ids_as_labels_are_refused_before_training(cli, verb):
    table([f"s{row}" for row in range(2001)]).to_csv("t.csv", index=False)
    output = {"finetune": ("-o", "model"), "review": ("-o", "labels.csv")}.get(verb, ())
    assert "2,001 different labels, such as 's0', and the limit is 2,000" in cli(verb, "t.csv", *output, status=2)


@pytest.mark.slow
def test_verbs_that_use_no_labels_take_any(cli):
    table([f"s{row}" for row in range(2001)]).to_csv("t.csv", index=False)
    assert cli("info", "t.csv", "--json")["classes"] == 2001
    cli("pretrain", "t.csv", "-o", "model", "--steps", 1)
    cli("embed", "t.csv", "-m", "model", "-o", "e.npz")


@pytest.mark.parametrize(("classes", "examples", "in_episodes"), [(1623, 1, False), (100, 2, False), (6492, 5, True)])
def test_many_real_classes_are_within_the_limit(classes, examples, in_episodes):
    data = lt.load_data(np.zeros((classes * examples, 1)), labels=np.arange(classes).repeat(examples))
    check_classes(data, in_episodes)
    assert len(data.classes) == classes
