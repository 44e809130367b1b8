"""A sheet whose rows name images or sounds."""

import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import heard, write_image

import latentune as lt

COUNT = 6


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """The grey level of photos/N.png is 10 N. The working folder is not the sheet's."""
    monkeypatch.chdir(tmp_path)
    for number in range(COUNT):
        write_image(Path(f"survey/photos/{number}.png"), np.full((8, 8), 10 * number, np.uint8))


def sheet(cells=None, path="survey/sheet.csv", **columns):
    cells = cells or [f"{number}.png" for number in range(COUNT)]
    usual = {
        "file": cells,
        "site": np.resize(["Nord", "Süd"], len(cells)),
        "label": np.resize(["a", "b", ""], len(cells)),
    }
    frame = pd.DataFrame(usual | columns)
    writers = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    writers[Path(path).suffix](path, index=False)
    return path


def numbers(data):
    return (data.read(slice(None), (8, 8, 1))[:, 0, 0, 0] // 10).tolist()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_cell_names_its_file_in_any_usual_way(suffix):
    absolute = str(Path("survey/photos/3.png").absolute())
    cells = ["photos/5.png", "photos\\4.png", absolute, "2.png", "./photos/1.png", "0.PNG"]
    data = lt.load_data(sheet(cells, f"survey/sheet{suffix}"))
    assert numbers(data) == [5, 4, 3, 2, 1, 0]
    assert data.ids.tolist() == cells
    assert data.label_names.tolist() == ["a", "b", ""] * 2
    assert data.describe().items() >= {"file_column": "file", "used_columns": []}.items()


def test_a_frame_with_ids_of_its_own_and_names_without_suffixes():
    frame = pd.DataFrame({"id": ["x", "y", "z"], "photo": [4, 2, 4]})
    data = lt.load_data(frame, file_column="photo")
    assert (data.ids.tolist(), numbers(data)) == (["x", "y", "z"], [4, 2, 4])


def test_a_zip_is_read_by_its_sheet_when_a_column_is_named():
    sheet(["3.png", "photos\\1.png"], kind=["p", "q"])
    archive = shutil.make_archive("packed", "zip", ".", "survey")
    shutil.rmtree("survey")
    data = lt.load_data(archive, label_column="kind")
    assert (numbers(data), data.label_names.tolist()) == ([3, 1], ["p", "q"])
    assert len(lt.load_data(archive)) == COUNT
    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr("other.csv", "a,b\n1,2\n")
    with pytest.raises(lt.LatentuneError, match="Unpack it"):
        lt.load_data(archive, file_column="file")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("9.png", "there is no file '9.png'"),
        ("elsewhere/5.png", "there is no file"),
        ("", "the cell is empty"),
        ("photos/0.png", "is also in row 2"),
        ("4.png", "may be any of 'masks/4.png', 'photos/4.png'"),
        ("file://survey/photos/5.png", "nothing is downloaded"),
    ],
)
def test_a_cell_that_leads_to_no_single_file_is_named_or_skipped(cell, cause):
    write_image(Path("survey/masks/4.png"), np.zeros((8, 8), np.uint8))
    path = sheet(["0.png", "1.png", cell, "3.png"])
    with pytest.raises(lt.LatentuneError, match=f"row 4, column 'file': .*{cause}.*--skip-bad"):
        lt.load_data(path)
    data, said = heard(lt.load_data, path, skip_bad=True)
    assert (numbers(data), data.label_names.tolist()) == ([0, 1, 3], ["a", "b", "a"])
    assert "row 4" in said


def test_one_file_that_exists_makes_it_a_sheet_of_files():
    with pytest.raises(lt.LatentuneError, match=r"row 2, .* 299 more rows"):
        lt.load_data(sheet([*(f"lost-{number}.png" for number in range(300)), "1.png"]))


def test_an_ordinary_table_may_mention_files():
    for cells, reason in ((["7.png", "8.png"], "no file that"), (["1.png"] * 5, "many rows share")):
        data, said = heard(lt.load_data, sheet(cells))
        assert not data.items.are_files
        assert reason in said
    assert not lt.load_data(sheet(), drop_columns="file", id_column="file").items.are_files
    assert not lt.load_data(sheet(), file_column=False).items.are_files


def test_two_columns_of_files_need_a_choice():
    path = sheet(["1.png", "2.png"], mask=["3.png", "4.png"])
    with pytest.raises(lt.LatentuneError, match=r"'file', 'mask'.*--file-column"):
        lt.load_data(path)
    assert numbers(lt.load_data(path, file_column="Mask")) == [3, 4]


def test_copies_are_no_ambiguity():
    shutil.copytree("survey/photos", "survey/sorted/a")
    assert numbers(lt.load_data(sheet())) == list(range(COUNT))


def test_labels_and_checks_name_the_items_by_their_files():
    Path("labels.csv").write_text("file,label\n2.png,x\n4.png,y\n")
    path = sheet([f"photos\\{number}.png" for number in range(COUNT)])
    data = lt.load_data(path, labels="labels.csv", checked={"photos\\5.png": "x"}, group_column="site")
    assert data.label_names.tolist() == ["", "", "x", "", "y", ""]
    assert (data.is_checked.nonzero()[0].tolist(), data.groups[:2].tolist()) == ([5], ["Nord", "Süd"])


@pytest.mark.parametrize("column", ["label", "file", "absent"])
def test_only_a_describing_column_can_be_used(column):
    with pytest.raises(lt.LatentuneError, match=f"--use-column: .*'{column}'"):
        lt.load_data(sheet(), use_columns=column)


@pytest.mark.parametrize("source", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("target", [".csv", ".xlsx", ".parquet"])
def test_the_sheet_comes_back_with_its_skipped_rows(source, target):
    from latentune.io.writers.sheets import write_full

    Path("survey/photos/2.png").write_text("damaged")
    cells = ["5.png", "lost.png", "4.png", "2.png", "0.png"]
    data = lt.load_data(sheet(cells, f"survey/sheet{source}"), skip_bad=True)
    answers = {"label": ["a", "c", "b"], "confidence": 0.5, "status": "sure", "runner_up": "d", "novelty": 0.1}
    write_full(data, pd.DataFrame(answers), f"full{target}")
    readers = {".csv": pd.read_csv, ".xlsx": partial(pd.read_excel, engine="calamine"), ".parquet": pd.read_parquet}
    full = readers[target](f"full{target}").astype(object).fillna("")
    assert full.columns[:4].tolist() == ["file", "site", "label", "latentune_label"]
    assert (full["file"].tolist(), full["label"].tolist()) == (cells, ["a", "b", "", "a", "b"])
    assert full["latentune_label"].tolist() == ["a", "", "c", "", "b"]


@pytest.mark.parametrize("source", [".csv", ".xlsx", ".parquet"])
def test_the_frame_has_the_rows_and_the_numbers_of_the_file(source):
    from latentune.io.writers.sheets import full_frame, write_full

    cells = ["lost.png", "5.png", "4.png", "gone.png"]
    data = lt.load_data(sheet(cells, f"survey/sheet{source}", depth=[1.5, 2.5, 3.5, 4.5]), skip_bad=True)
    answers = pd.DataFrame({"label": ["b", "a"], "confidence": 0.5, "status": "sure", "runner_up": "d", "novelty": 0.1})
    write_full(data, answers, "full.parquet")
    for full in (full_frame(data, answers), pd.read_parquet("full.parquet")):
        assert full["file"].tolist() == cells
        np.testing.assert_array_equal(full["latentune_confidence"], [np.nan, 0.5, 0.5, np.nan])
    assert full["depth"].tolist() == [1.5, 2.5, 3.5, 4.5]


def test_a_sheet_may_list_only_the_files():
    Path("survey/list.csv").write_text("photo\n3.png\n1.png\n2.png\n")
    assert numbers(lt.load_data("survey/list.csv")) == [3, 1, 2]


def test_a_missing_file_is_not_taken_from_another_batch():
    for number in range(3):
        write_image(Path(f"survey/july/{number}.png"), np.full((8, 8), 200, np.uint8))
    with pytest.raises(lt.LatentuneError, match=r"row 5.*'3.png' is not in the folder of the sheet's name"):
        lt.load_data(sheet([f"{number}.png" for number in range(4)], "survey/july.csv"))
