"""What is stored comes back: after edits by other programs, changes to the data, kills, and a new release."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import disk_full_at, write_image
from reviewing import labels_in

import latentune as lt
from latentune.ui.review.saving import files
from latentune.ui.review.saving.store import Store

AWKWARD = ["=1+1", "a,b;c", '"quoted', "007", "NA", "-1", "花 <b>", "'", "label", "average"]
SHEET = pd.DataFrame({"x": np.arange(12) / 2, "site": list("nnnnsssseeee")})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(source=SHEET, offered=None):
    if isinstance(source, pd.DataFrame):
        source.to_csv("sheet.csv", index=False)
        source = "sheet.csv"
    return Store(lt.load_data(source), Path("labels.csv"), offered)


def label(store, labels):
    store.change(lambda work: work.labelled(labels, labels))
    return store


def test_names_come_back_as_they_were_typed():
    labels = dict(enumerate(AWKWARD))
    label(opened(), labels)
    assert opened().work.labels == labels
    assert list(lt.load_data("sheet.csv", labels="labels.csv").label_names[:9]) == AWKWARD[:9]
    assert "\n0,'=1+1\n" in Path("labels.csv").read_text("utf-8")


def test_an_old_label_is_not_given_back_over_her_answer_to_the_check():
    label(opened(), {0: "ash", 1: "elm"})
    store = opened(SHEET.assign(x=[7.25, 8.25, *SHEET["x"][2:]]))
    store.change(lambda work: work.with_more_drawn(12, 0).answered({0: "oak"}, ()))
    assert store.change(lambda work: work.restored(store.namesakes())).labels == {0: "oak", 1: "elm"}


def test_a_full_disk_leaves_the_file_whole():
    store = label(opened(), {0: "ash"})
    with disk_full_at(300), pytest.raises(lt.LatentuneError, match="File too large"):
        label(store, dict.fromkeys(range(5, 9), "x" * 100))
    assert labels_in("labels.csv") == {"0": "ash"}
    assert store.work.labels == opened().work.labels == {0: "ash"}


def test_a_file_that_windows_has_locked_is_named(monkeypatch):
    store, replace = opened(), Path.replace

    def refuse(self, target):
        if Path(target).name == "labels.csv":
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(lt.LatentuneError, match=r"labels\.csv.*such as Excel"):
        patch.setattr(Path, "replace", refuse)
        label(store, {0: "ash"})
    assert store.work.labels == {}
    label(store, {0: "ash"})
    assert labels_in("labels.csv") == {"0": "ash"}


def test_an_edit_by_another_program_is_kept():
    store = label(opened(), {0: "ash"})
    with Path("labels.csv").open("a") as file:
        file.write("5,by hand\n")
    label(store, {6: "on the page"})
    assert labels_in("labels.csv") == {"0": "ash", "5": "by hand", "6": "on the page"}


def test_a_file_that_is_renamed_during_a_sitting_keeps_its_label():
    for shade in range(3):
        write_image(Path(f"images/{shade}.png"), np.full((4, 4), shade, np.uint8))
    store = label(opened("images"), {0: "ash"})
    Path("images/0.png").rename("images/9.png")
    with Path("labels.csv").open("a") as file:
        file.write("1.png,by hand\n")
    store.refresh()
    assert opened("images").work.labels == {0: "by hand", 2: "ash"}


def test_a_correction_in_the_data_wins_over_its_old_copy():
    sheet = SHEET[:3].assign(id=list("abc"))
    label(opened(sheet.assign(label="ash")), {1: "birch"})
    store = opened(sheet.assign(label="cedar")[:2])
    assert (store.work.labels, store.changes.relabelled) == ({0: "cedar", 1: "birch"}, 1)


def test_a_renamed_class_does_not_come_back_with_new_rows():
    opened(SHEET[:3].assign(label="ash")).change(lambda work: work.renamed("ash", "elm"))
    assert opened(SHEET[:4].assign(label="ash")).work.labels == dict.fromkeys(range(4), "elm")


def test_a_name_from_an_earlier_moment_follows_renames_and_their_undoing():
    store = label(opened(), {0: "ash", 1: "elm"})
    first = store.work.revision
    second = store.change(lambda work: work.renamed("ash", "oak")).revision
    assert store.change(lambda work: work.renamed("oak", "elm")).current("ash", first) == "elm"
    store.undo()
    assert store.work.current("ash", first) == "oak"
    store.undo()
    assert store.work.current("ash", first) == store.work.current("oak", second) == "ash"


CHANGES = {
    "sorted": lambda sheet: sheet[::-1],
    "rows removed": lambda sheet: sheet.drop([0, 2]),
    "rows added": lambda sheet: pd.concat([sheet[:2].assign(x=[-1, -2]), sheet]),
    "last row replaced": lambda sheet: sheet.assign(x=sheet["x"].replace(5.5, 99)),
    "columns added and moved": lambda sheet: sheet[::-1].iloc[:, ::-1].assign(remark="new"),
    "numbers written otherwise": lambda sheet: sheet[1:].assign(x=sheet["x"][1:].map("{:.3f}".format)),
}


@pytest.mark.parametrize(
    ("change", "ids"),
    [*((change, "none") for change in CHANGES), *((change, "renumbered") for change in list(CHANGES)[:3])],
)
def test_labels_follow_the_rows(change, ids):
    def numbered(sheet):
        return sheet if ids == "none" else sheet.assign(id=np.arange(len(sheet)) + 1)

    said = {1.0: "ash", 2.5: "birch", 5.5: "cedar"}
    label(opened(numbered(SHEET)), {2: "ash", 5: "birch", 11: "cedar"})
    later = CHANGES[change](SHEET)
    store, values = opened(numbered(later)), later["x"].astype(float).tolist()
    assert store.work.labels == {at: said[x] for at, x in enumerate(values) if x in said}
    assert [each.entry.label for each in store.work.missing] == [name for x, name in said.items() if x not in values]
    assert store.changes.new == len(set(values) - set(SHEET["x"]))
    assert opened(numbered(SHEET)).work.labels == {2: "ash", 5: "birch", 11: "cedar"}


def test_cells_may_be_corrected_under_an_id():
    sheet = SHEET.assign(id=list("abcdefghijkl"))
    label(opened(sheet), {11: "cedar"})
    store = opened(sheet.assign(x=sheet["x"].replace(5.5, 99))[1:])
    assert (store.work.labels, store.changes.edited, store.changes.gone) == ({10: "cedar"}, 1, 1)


def test_labels_follow_arrays_and_the_files_of_a_sheet():
    pixels = np.random.default_rng(0).integers(0, 255, (6, 400, 400), np.uint8)  # too large to be read whole
    np.save("items.npy", pixels)
    label(opened("items.npy"), {1: "ash"})
    np.save("items.npy", pixels[::-1])
    assert opened("items.npy").work.labels == {4: "ash"}

    for path in Path().glob("labels*"):
        path.unlink()
    for order, expected in ((pixels, {}), (pixels[::-1], {4: "ash"})):
        for number, each in enumerate(order):
            write_image(Path(f"{number}.png"), each)
        store = opened(pd.DataFrame({"photo": [f"{number}.png" for number in range(6)]}))
        assert store.work.labels == expected
        label(store, {1: "ash"})


def test_other_data_is_refused():
    label(opened(), {0: "ash"})
    with pytest.raises(lt.LatentuneError, match="Choose another -o"):
        opened(pd.DataFrame({"height": [1.5, 2.5]}))
    assert labels_in("labels.csv") == {"0": "ash"}


@pytest.mark.parametrize("written", range(1, 5))
def test_a_kill_while_the_ids_change_loses_nothing(monkeypatch, written):
    label(opened(), {0: "ash", 1: "birch"}).change(lambda work: work.marked([1], note="look"))
    replace, calls = files._replace, []

    def dying(path, text):
        replace(path, text)
        calls.append(path)
        if len(calls) == written:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "_replace", dying)
        opened(SHEET[::-1])
    work = opened(SHEET[::-1]).work
    assert (work.labels, work[10].note) == ({11: "ash", 10: "birch"}, "look")


def test_a_check_takes_in_its_share_of_new_items():
    sheet = pd.DataFrame({"x": np.arange(150.0)})
    store = opened(sheet[:100])
    drawn = store.change(lambda work: work.with_more_drawn(20, 0)).check
    store.change(lambda work: work.answered(dict.fromkeys(drawn, "ash"), ()))
    check = opened(sheet).work.check
    assert check[10:] == drawn and min(check[:10]) >= 100
    # Until they are answered, they count against the labelling.
    assert set(lt.load_data("sheet.csv", checked="labels.review-check.csv").skipped) == set(check[:10])


def test_to_stop_a_check_early_is_not_to_skip():
    store = opened()
    drawn = store.change(lambda work: work.with_more_drawn(6, 0)).check
    store.change(lambda work: work.answered({drawn[0]: "ash", drawn[2]: "elm"}, ()).with_check_stopped())
    assert store.work.check == drawn[:3]
    assert lt.load_data("sheet.csv", checked="labels.review-check.csv").skipped.tolist() == [drawn[1]]
    assert store.change(lambda work: work.with_more_drawn(3, 0)).check == drawn


def test_to_skip_the_last_items_of_a_check_is_not_to_stop():
    store = opened()
    first, *others = store.change(lambda work: work.with_more_drawn(3, 0)).check
    store.change(lambda work: work.answered({first: "ash"}, ()).skipped(others, is_blind=True))
    assert lt.load_data("sheet.csv", checked="labels.review-check.csv").skipped.tolist() == sorted(others)


def test_descriptions_follow_whichever_was_edited_last():
    store = opened(offered={"oak": "lobed", "ash": "pinnate", "elm": ""})
    store.change(lambda work: work.described("oak", "has acorns").renamed("elm", "wych elm"))
    work = opened(offered={"oak": "lobed", "ash": "black buds", "elm": ""}).work
    assert work.codebook.descriptions == {"oak": "has acorns", "ash": "black buds", "wych elm": ""}
    assert labels_in("labels.review-classes.csv") == work.codebook.descriptions
    assert [each.key for each in work.codebook.classes] == ["1", "2", "3"]


def test_what_release_2_stored_opens_whole():
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored" / "review-2.zip") as archive:
        archive.extractall()
    labels, notes = labels_in("labels.csv"), json.loads(Path("labels.csv.review.json").read_bytes())
    sheet = pd.read_csv("trees.csv")
    with pytest.raises(lt.LatentuneError, match="other items there"):
        opened(sheet[::-1])
    for store in (opened("trees.csv"), opened("trees.csv")):
        work = store.work
        assert labels_in("labels.csv") == labels
        assert set(store.data.ids[work.where("is_chosen")]) == set(notes["chosen"])
        assert list(store.data.ids[work.where("is_skipped")]) == notes["skipped"]
        assert [(each.name, each.key) for each in work.codebook.classes] == list(zip(notes["classes"], "1234"))  # noqa: B905
        assert [each.accuracy for each in store.estimates] == [each["accuracy"] for each in notes["estimates"]]
        assert [str(at) for at in work.check] == [name for name in notes["check"]["guesses"] if name not in labels]
        assert "2 of 2 guesses right" in work.earlier_check
    assert opened(sheet[::-1]).work.labels == {47 - int(name): label for name, label in labels.items() if label}
