"""How the work reads what she types, which target it has, and what coders leave to settle."""

from pathlib import Path

import pandas as pd
import pytest

import latentune as lt
from latentune.data.measurements import Notation, counts_in
from latentune.io.writers.sheets import labels_changed
from latentune.labelling.targets import TARGETS
from latentune.ui.review.answers import ANSWERS, BadLabel
from latentune.ui.review.cards import Cards
from latentune.ui.review.columns import Columns
from latentune.ui.review.disputes import Disputes
from latentune.ui.review.learner import Knowledge, as_dataset
from latentune.ui.review.saving.choosing import with_answers
from latentune.ui.review.saving.files import Files
from latentune.ui.review.saving.store import Store
from latentune.ui.review.standing import Standing


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_sheet(*labels, **options):
    rows = pd.DataFrame(
        {"x": [place + 0.5 for place in range(12)], "label": pd.Series(labels, dtype=object)}, range(12)
    )
    rows.to_csv("sheet.csv", index=False, **options)


def opened(named=None, **reading):
    data, target = with_answers(lt.load_data("sheet.csv", **reading), Files(Path("labels.csv")), named, None)
    return Store(data, Path("labels.csv"), target=target)


def label(store, labels):
    return store.change(lambda work: work.labelled({at: work.read(text) for at, text in labels.items()}, labels))


def values_from_a_terminal():
    data = lt.load_data("sheet.csv", labels="labels.csv")
    return Notation.fit(counts_in(data)).values(data)[data.labelled].tolist()


@pytest.mark.parametrize(
    ("others", "typed", "saved"),
    [
        ([], "12,5", "12.5"),
        ([], "12,5 kg", "12.5 kg"),
        ([], "1.234", "1.234"),
        (["3 kg"], "800 g", "0.8 kg"),
        (["3 kg"], "2", "2 kg"),
        (["3,5"], "1.25", "1,25"),
        (["3,5"], "1.200,50", "1200,5"),
        (["45%"], "0.5", "0.5%"),
        (["$1,200.50"], "900", "900 $"),
        (["2:30"], "1:15", "1:15"),
        (["2:30"], "1.5", "1.5"),
    ],
)
def test_a_measurement_is_saved_as_the_others_are_written(others, typed, saved):
    assert ANSWERS["number"].read(typed, others, ()) == saved == ANSWERS["number"].read(saved, others, ())


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("n/a", "not a number"),
        ("inf", "not a number"),
        ("<0.05", "a limit"),
        ("3 m", "in kg"),
        ("1,234", "1234 or 1.234"),
    ],
)
def test_what_is_no_measurement_is_refused(typed, why):
    with pytest.raises(BadLabel, match=why):
        ANSWERS["number"].read(typed, ["3 kg"], ())


def test_the_file_of_labels_gives_the_values_that_the_sheet_and_she_gave():
    write_sheet("1,234", "2,345", sep=";", decimal=",")
    label(opened("number"), {2: "-1", 3: "4.5"})
    assert values_from_a_terminal() == [1.234, 2.345, -1, 4.5]


def test_codes_are_spelt_one_way_and_her_cells_are_left():
    write_sheet("price, Delivery", "price", "Delivery", "None")
    store = opened()
    assert list(store.work.labels.values()) == ["Delivery;price", "price", "Delivery", "none"]
    assert labels_changed(as_dataset(store.data, store.work)) == 0
    assert label(store, {1: "PRICE;delivery"}).labels[1] == "Delivery;price"
    assert labels_changed(as_dataset(store.data, store.work)) == 1
    for name in ("None", "a|b", "a;b"):
        with pytest.raises(BadLabel):
            store.change(lambda work, name=name: work.renamed("price", name))
    Path("labels.csv").write_text("id,label\n5,price | delivery\n")
    assert opened().work.labels[5] == "Delivery;price"


def test_a_code_with_a_comma_is_one_code_for_the_page_the_labeller_and_the_command():
    ticks = {"Yes, often": [1, 0, 1], "never": [0, 1, 0]}
    pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5]}).join(pd.DataFrame(ticks)).to_csv("sheet.csv", index=False)
    store = opened(label_column=list(ticks))
    work = label(store, {3: "yes, often"})
    assert work.in_use == set(ticks)
    for data in (as_dataset(store.data, work), lt.load_data("sheet.csv", labels="labels.csv")):
        assert set(TARGETS["multilabel"].of(data).classes) == set(ticks)


@pytest.mark.parametrize(("first", "second"), [("1", "1.0"), ("2,0", "2")])
def test_the_page_has_no_two_classes_that_the_labeller_takes_for_one(first, second):
    write_sheet()
    store = opened()
    label(store, {0: first, 1: "1.5"})
    work = label(store, {2: second})
    assert list(work.texts("label")) == list(as_dataset(store.data, work).label_names)


@pytest.mark.parametrize("name", ['["x"]', "[]", "[7]", '{"choices": ["x"]}'])
def test_no_class_has_a_name_that_the_file_of_labels_would_not_give_back(name):
    write_sheet("a", "b")
    store = opened()
    with pytest.raises(BadLabel, match="a file of labels"):
        label(store, {2: name})
    with pytest.raises(BadLabel, match="a file of labels"):
        store.change(lambda work: work.renamed("a", name))
    work = label(store, {2: "[x]", 3: "[0, 10]"})
    assert list(lt.load_data("sheet.csv", labels="labels.csv").label_names) == list(work.texts("label"))


def test_what_is_usual_for_a_class_leaves_out_its_novel_and_suspect_rows():
    write_sheet("a", "a", "b", *[""] * 8, "a")
    store = opened()
    given = store.work.texts("label")
    statuses = ["given"] * 3 + ["sure"] * 2 + ["novel"] * 6 + ["suspect"]
    assessed = pd.DataFrame({"label": "a", "given": given, "status": statuses, "runner_up": "b", "confidence": 0.9})
    standing = Standing(store.work, Knowledge(store.work.revision, items=assessed))
    (card,) = Cards(store.data, Columns(store.data)).of(standing, [10], 1, is_blind=False)
    assert (card["usualFor"], card["cells"][0]["usual"]) == ("a", "0.500 to 4.50")


def test_the_target_changes_only_when_she_names_another():
    write_sheet()
    typed = dict(enumerate(f"{place}.{place + 1} kg" for place in range(9)))
    work = label(opened(), typed)
    assert "--target number" in work.target.doubt_about(typed.values()) and not work.target.doubt_about(["a", "b", "c"])
    assert opened().work.target.name == "class"
    assert opened("number").work.labels == typed
    assert opened().work.target.name == "number" and not opened().work.codebook.classes
    label(opened("class"), {10: "heavy"})
    with pytest.raises(lt.LatentuneError, match="'heavy' is not a number"):
        opened("number")
    assert opened().work.labels == typed | {10: "heavy"}


def test_a_review_with_no_labels_has_not_chosen_its_target():
    write_sheet()
    assert opened().work.target.name == "class"
    write_sheet("a;b", "a", "b")
    assert opened().work.target.name == "multilabel"


def test_a_ruling_outlasts_a_restart_and_leaves_the_agreement():
    write_sheet()
    for coder, labels in {"ann": "aabc", "bo": "aaab", "cy": "abba"}.items():
        pd.DataFrame({"id": range(4), "label": list(labels)}).to_csv(f"{coder}.csv", index=False)
    coders = ["ann.csv", "bo.csv", "cy.csv"]
    store = opened(labels=coders)
    before = Disputes(store.data, store.work)
    assert store.work.unsettled == [3, 1, 2]
    assert label(store, {1: "a", 3: "c"}).unsettled == [2]
    work = store.change(lambda work: work.renamed("a", "ash"))
    store = opened(labels=coders)
    after = Disputes(store.data, store.work)
    assert store.work.labels == {0: "ash", 1: "ash", 2: "b", 3: "c"} and store.work.unsettled == [2]
    said = [{"label": "b", "coders": ["ann.csv", "cy.csv"]}, {"label": "ash", "coders": ["bo.csv"]}]
    assert before.on(2, work) == after.on(2, store.work) == said
    assert before.agreement == after.agreement == lt.agreement(lt.load_data("sheet.csv", labels=coders))
