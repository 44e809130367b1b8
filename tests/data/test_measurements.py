"""Reading labels as measurements, and telling them from classes."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import write_image

import latentune as lt
from latentune.labelling.targets import TARGETS, with_target

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.integers(50, 900, 40) * 500


def labelled(labels):
    return lt.load_data(np.zeros((len(labels), 2)), labels=labels)


def values_of(data):
    return TARGETS["number"].of(data).amounts(data.subset(data.labelled))["mean"].tolist()


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["12.5 kg", "800 g", "3kg", "1 lb"], [12.5, 0.8, 3, 0.45359237]),
        (["12,5 kg", "800 g", "900 g", "1,2 t"], [12500, 800, 900, 1.2e6]),
        (["$1,200", "$950", "-$1,421.81"], [1200, 950, -1421.81]),
        (["45%", "7%", "12.5%", "30"], [45, 7, 12.5, 30]),
        (["1,5", "1,234", "-0,25"], [1.5, 1.234, -0.25]),
        (["2:30", "0:45"], [2.5, 0.75]),
        (["1:30:36", "45:00"], [1.51, 0.75]),
        (["21.5 °C", "19 °C", "20 °C", "22"], [21.5, 19, 20, 22]),
        (["1e-9", "2.5e-8"], [1e-9, 2.5e-8]),
    ],
)
def test_labels_are_read_in_their_own_unit(labels, values):
    assert values_of(labelled(labels)) == values


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["0.3", "0.5", "<0.05"], "is a limit.*Type the number"),
        (["0.3", "0.5", "n/a"], "is not a number.*--unlabelled 'n/a'"),
        (["0.3", "0.5", "inf"], "is not a number"),
        (["3 kg", "4 kg", "5 cm"], "cannot be converted.*in kg"),
        (["3 kg", "4 kg", "800 g", "5"], "cannot be converted"),
        (["$3", "$4", "€5"], "cannot be converted"),
        (["3", "4", "5", "8.3M"], "cannot be converted"),
    ],
)
def test_a_label_that_is_no_number_is_named_by_its_row(labels, cause, tmp_path):
    pd.DataFrame({"x": range(len(labels)), "label": labels}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(lt.LatentuneError, match=f"row {len(labels) + 1}: the label .*{cause}"):
        with_target(lt.load_data(tmp_path / "t.csv"), "number", None)


def test_the_file_decides_where_the_labels_show_no_decimal_mark(tmp_path):
    (tmp_path / "german.csv").write_text("id;x;label\n0;0,5;1,234\n1;1,5;2,500\n")
    (tmp_path / "english.csv").write_text('id,x,label\n0,0.5,"1,234"\n1,1.5,"2,500"\n')
    for name, values in {"german.csv": [1.234, 2.5], "english.csv": [1234, 2500]}.items():
        assert values_of(lt.load_data(tmp_path / name)) == values
        assert values_of(lt.load_data(np.eye(2), labels=tmp_path / name)) == values


@pytest.mark.parametrize(
    ("labels", "target", "advice"),
    [
        (PRICES, "number", "--target class"),
        (np.append(PRICES, PRICES[:25]), "number", "--target class"),
        (RANDOM.normal(size=8).round(2), "number", "--target class"),
        (["3 kg", "800 g", "4 kg"], "number", "in kg"),
        ([*RANDOM.random(12).round(3).astype(str), "<0.05", "n/a"], "is a limit", ""),
        (np.arange(10), "class", "--target number"),
        (np.arange(1, 27).repeat(3), "class", "--target number"),
        ([101, 205, 310] * 4 + [205] * 9, "class", "--target number"),
        ([3, 7, 9], "class", "--target number"),
        ([12.5, 13.1], "class", "--target number"),
        ([0, 1, 1], "class", ""),
        ([f"{code:04}" for code in range(7, 400, 13)], "class", ""),
        (["1a", "1b", "2a", "2b", "3c"], "class", ""),
        (["T1", "T2", "T3"], "class", ""),
        ([12.5, 13.1, 17.9, 2.2], "--target number or --target class", ""),
        ([0.5, 1, 1.5, 2] * 5, "--target number or --target class", ""),
    ],
)
def test_numbers_are_never_taken_for_classes_in_silence(labels, target, advice, capsys):
    data = labelled(labels)
    capsys.readouterr()
    if target not in TARGETS:
        with pytest.raises(lt.LatentuneError, match=target):
            with_target(data, None, None)
        return
    assert with_target(data, None, None)[1] == target
    said = capsys.readouterr().err
    assert advice in said if advice else not said


def test_folders_and_codebooks_name_classes(tmp_path):
    for price in PRICES[:10]:
        write_image(Path(tmp_path, "images", str(price), "a.png"), np.zeros((4, 4), np.uint8))
    folders = lt.load_data(tmp_path / "images")
    assert with_target(folders, None, None)[1] == "class"
    assert with_target(folders.with_labels(np.arange(10) * 1.5), None, None)[1] == "number"
    assert with_target(labelled(PRICES), None, {str(PRICES[0]): "a code"})[1] == "class"


@pytest.mark.parametrize("in_table", [False, True])
def test_minus_one_is_kept_where_it_was_measured(in_table):
    def count(labels):
        data = lt.load_data(pd.DataFrame({"x": 1.0, "label": labels})) if in_table else labelled(labels)
        return Counter(data.label_names)["-1"]

    degrees = np.arange(20) * 0.7
    assert count([*degrees, -1]) == count([*degrees - 5.05, -1]) == 1
    assert count([*degrees, *[-1] * 60]) == count([*degrees - 5.05, *[-1] * 60]) == count([*PRICES, -1]) == 0
