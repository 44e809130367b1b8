"""Labels with several codes: joined, listed, or ticked in columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import heard

import latentune as lt
from latentune.data.codes import joined, sets_in
from latentune.labelling.targets import TARGETS, with_target

MEANT = ["price", "delivery;price", "delivery", "none", "staff", "", "", ""]
CODES = ["delivery", "price", "staff"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(count=8, **columns):
    return pd.DataFrame({"id": [f"r{row}" for row in range(count)], "size": np.arange(count) / 7, **columns})


def saved(frame, form, name="t"):
    path = f"{name}.{form}"
    if form in ("json", "jsonl"):
        frame.to_json(path, orient="records", lines=form == "jsonl")
    else:
        getattr(frame, {"xlsx": "to_excel"}.get(form, f"to_{form}"))(path, index=False)
    return path


def understood(data, target=None, classes=None):
    """The target's name, each item's label as it would be written, and the columns that are left to predict from."""
    data, name = with_target(lt.load_data(data), target, classes and dict.fromkeys(classes, ""))
    written = TARGETS[name].of(data).written(data.classes)
    return name, [[*written, ""][each] for each in data.labels], list(data.items.columns)


def ticks(tick=1, zero=0, labels=MEANT):
    return {code: [(tick if code in each else zero) if each else None for each in labels] for code in CODES}


@pytest.mark.parametrize(
    "both",
    [
        *("price;delivery", "delivery | price", "Price, DELIVERY", "price;delivery;price;", "delivery#price"),
        *("price\uff1bdelivery", "['price', 'delivery']", "{'price', 'delivery'}", "[price, delivery]"),
        '{"choices": ["price", "delivery"]}',
    ],
)
def test_codes_however_they_are_joined(both):
    labels = ["price", both, "delivery", "None", "staff", "", "", ""]
    (found, said) = heard(understood, saved(sheet(label=labels), "csv"))
    assert found == ("multilabel", MEANT, ["size"])
    assert "--target class" in said
    assert "--unlabelled" not in said


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "json", "jsonl", "frame", "labels", "list", "sets"])
def test_an_empty_list_among_lists_is_none_and_a_gap_is_not_looked_at(form):
    lists = [["price"], ["price", "delivery"], ["delivery"], [], ["staff"], None, None, None]
    if form in ("list", "sets", "labels"):
        given = {"list": lists, "sets": [each if each is None else set(each) for each in lists]}
        data = lt.load_data(sheet(), labels=given.get(form) or saved(sheet(label=lists)[["id", "label"]], "jsonl"))
    else:
        data = sheet(label=lists) if form == "frame" else saved(sheet(label=lists), form)
    assert understood(data)[:2] == ("multilabel", MEANT)


def test_empty_lists_may_be_declared_unlabelled():
    data = sheet(4, label=[["a"], ["a", "b"], [], []])
    with pytest.raises(lt.LatentuneError, match=r"--unlabelled '\[\]'"):
        lt.label(data)
    assert understood(lt.load_data(data, unlabelled="[]"))[1] == ["a", "a;b", "", ""]


@pytest.mark.parametrize(
    "labels",
    [
        ["Yes", "Yes, often", "No", "No, never"],
        ["red, small", "red, large", "green, small", "green, large"],
        ["C#", "C", "F#", "A, B and C"],
        ["[0, 10]", "(10, 20]", "(20, 30]", "[0, 10]"],
    ],
)
def test_a_class_may_have_a_separator_in_its_name(labels):
    assert understood(sheet(4, label=labels))[:2] == ("class", labels)


@pytest.mark.parametrize("labels", [["male;old", "male;young", "female;old"], ["fruit, nuts", "nuts", "meat"]])
def test_labels_that_only_may_join_codes_are_asked_about(labels):
    with pytest.raises(lt.LatentuneError, match=r"--target multilabel.*--target class"):
        understood(sheet(3, label=labels))
    assert understood(sheet(3, label=labels), "class")[1] == labels
    assert ";" in understood(sheet(3, label=labels), "multilabel")[1][0]


def test_a_name_that_the_codebook_lists_is_never_split():
    data = sheet(3, label=["fruit, nuts", "nuts", "fruit"])
    assert understood(data, classes=["fruit, nuts", "nuts", "fruit"])[0] == "class"
    data = sheet(3, label=["Price,value, staff", "staff", "price, value"])
    found = understood(data, "multilabel", ["price, value", "staff"])[1]
    assert found == ["price, value;staff", "staff", "price, value"]


def test_beside_semicolons_a_comma_joins_only_known_codes():
    found = sets_in(["a;b", "b, a", "slow, rude staff;a", "1.1;1.10;2.0", "2"])
    assert list(map(joined, found)) == ["a;b", "a;b", "a;slow, rude staff", "1.1;1.10;2.0", "2.0"]


def test_any_joining_gives_the_sets_back():
    random = np.random.default_rng(0)
    codes = np.array(["price", "late delivery", "Q7", "12", "été", "a/b", "C#"])
    for separator in (";", "; ", " | ", ",", " , "):
        sets = [random.choice(codes, random.integers(1, 5)) for _ in range(40)]
        labels = [separator.join(random.choice([code, code.upper()]) for code in own) for own in sets]
        assert sets_in(labels, codes.tolist()) == list(map(frozenset, sets))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([["a"], [[0, 4, "PERSON"]], ["a", "b"]], "holds lists or objects"),
        ([[0, 1, 1], [1, 0, 0], [0, 0, 1]], "places"),
    ],
)
def test_lists_that_name_no_codes_are_refused(labels, cause):
    with pytest.raises(lt.LatentuneError, match=cause):
        understood(saved(sheet(3, label=labels), "jsonl"))


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("marks", [(1, 0), ("yes", "No"), (True, False), ("✓", "0")])
def test_tick_columns_wherever_they_are(marks, form):
    whole = sheet(insured=["yes", "no"] * 4, **ticks(*marks))
    path, apart = saved(whole, form), saved(whole[["id", *CODES]].assign(notes=None).iloc[::-1], form, "ticks")
    meant = ("multilabel", MEANT, ["size", "insured"])
    assert understood(lt.load_data(path, label_column=CODES)) == meant
    assert understood(path, "multilabel") == meant
    respelt = whole.rename(columns={"price": "PRICE"})
    assert understood(respelt, classes=["price", "staff"]) == meant
    assert understood(lt.load_data(whole.drop(columns=CODES), labels=apart)) == meant
    assert understood(lt.load_data(path, labels=path)) == meant
    checked = lt.load_data(whole.drop(columns=CODES), checked=apart)
    assert checked.checked.tolist() == MEANT


def test_a_row_with_no_tick_is_not_looked_at_unless_none_is_ticked():
    crosses = ticks("x", None)
    found, said = heard(understood, sheet(**crosses), "multilabel")
    assert found[1] == [each.replace("none", "") for each in MEANT]
    assert "not looked at" in said
    zeros = {code: [cell or 0 for cell in cells] for code, cells in ticks().items()}
    for columns in (crosses, zeros):
        data = sheet(**columns, NONE=[1 if each == "none" else None for each in MEANT])
        assert understood(data, classes=CODES)[1:] == (MEANT, ["size"])


def test_a_mistyped_tick_is_named():
    Path("t.csv").write_text(sheet(**ticks()).to_csv(index=False).replace("r4,0.5714285714285714,0.0", "r4,1,2"))
    with pytest.raises(lt.LatentuneError, match=r"row 6, column 'delivery': '2' is no tick"):
        lt.load_data("t.csv", label_column=CODES)
    with pytest.raises(lt.LatentuneError, match="has no column 'prize'"):
        lt.load_data("t.csv", label_column=["prize", "staff"])


def test_ticks_never_overrule_a_column_of_corrected_codes():
    assert lt.load_data(sheet(label=MEANT, **ticks()), label_column=CODES).label_names.tolist() == MEANT
    with pytest.raises(lt.LatentuneError, match="'label' has other codes than the ticks in 1 row"):
        lt.load_data(sheet(label=[";".join(CODES), *MEANT[1:]], **ticks()), label_column=CODES)


def test_ticks_beside_joined_labels_are_not_predicted_from():
    assert understood(sheet(label=MEANT, **ticks())) == ("multilabel", MEANT, ["size"])


def test_without_labels_the_error_points_at_tick_columns():
    with pytest.raises(lt.LatentuneError, match=r"'delivery', 'price', 'staff' tick codes, add --target multilabel"):
        lt.label(sheet(**ticks()))
    with pytest.raises(lt.LatentuneError, match="--label-column"):
        lt.load_data(sheet(**ticks()), labelled_fraction=0.5)


def test_a_check_may_repeat_a_label_in_another_order():
    data = lt.load_data(sheet(label=MEANT), checked={"r1": "price; delivery"})
    assert data.is_checked.tolist() == [False, True] + [False] * 6


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_line_break_joins_codes_but_not_the_words_of_a_name(form):
    codes = ["price\ndelivery", "price", "staff\r\nprice", "delivery;staff"]
    meant = ["delivery;price", "price", "price;staff", "delivery;staff"]
    assert understood(saved(sheet(4, label=codes), form))[:2] == ("multilabel", meant)
    assert understood(lt.load_data(sheet(4), labels=f"t.{form}"))[:2] == ("multilabel", meant)
    wrapped = ["very\nhappy", "happy", "very\nsad", "sad"]
    assert understood(saved(sheet(4, label=wrapped), form))[:2] == ("class", ["very happy", "happy", "very sad", "sad"])
