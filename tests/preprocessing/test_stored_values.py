"""A preprocessing goes into config.json and into ONNX files, so it must hold no row's own values."""

import re

import numpy as np
import pandas as pd
import pytest
import tifffile

import latentune as lt
from latentune.preprocessing import fit_preprocessing


def fitted(source, **settings):
    return fit_preprocessing(lt.load_data(source, **settings), None)


def numbers_in(preprocessing):
    return np.array(re.findall(r"(?<=[:,\[])-?[\d.]+(?:e[+-]?\d+)?", preprocessing.model_dump_json()), float)


def assert_holds_none_of(preprocessing, values):
    assert not np.isclose(numbers_in(preprocessing)[:, None], np.ravel(values), rtol=1e-6, atol=0).any()


def patients(count):
    def but_for(usual, *rare):
        return [*rare, *np.resize(np.array(usual, object), count - len(rare))]

    return pd.DataFrame(
        {
            "weight": np.random.default_rng(0).normal(70, 9, count),
            "ward": but_for(["north", "south", "west"], "Okonkwo"),
            "sex": but_for(["f", "m"], "Lindqvist"),
            "diagnosis": but_for(["healthy"], "porphyria"),
            "other": but_for(["healthy"], "kuru", "rabies", "leprosy"),
            "debt": but_for([0], 48213.77),
            "salary": but_for([None], 83217.5, 83950.25),
            "died": but_for([None], "2021-03-17", "2021-03-19"),
            "address": [f"{row + 1} {'Elmwood' if row else 'Zanzibar'}" for row in range(count)],
        }
    )


@pytest.mark.parametrize("count", [10, 20, 200])
def test_a_table_leaves_no_rare_value_in_its_settings(count):
    frame = patients(count)
    preprocessing = fitted(frame)
    stored = preprocessing.model_dump_json().casefold()
    assert not re.findall("okonkwo|lindqvist|porphyria|kuru|rabies|leprosy|zanzibar", stored)
    assert preprocessing.columns == ["weight", "ward", "sex"]
    assert_holds_none_of(preprocessing, frame["weight"])
    is_missing = preprocessing.prepare(lt.load_data(frame), slice(None)).isnan().any(1)
    assert is_missing.tolist() == [True] + [False] * (count - 1)


@pytest.mark.parametrize(("count", "rare"), [(20, 1), (50, 2), (100, 4)])
def test_the_larger_the_table_the_more_rows_must_share_a_category(count, rare):
    cells = ["kuru"] * rare + ["gout"] * (rare + 1) + ["flu"] * (count - 2 * rare - 1)
    assert fitted(pd.DataFrame({"x": cells})).features[0].categories == ("flu", "gout")


@pytest.mark.parametrize("rare", [[48213.77], [48213.77, 3120.5], [48213.77, 1, 2, 1, 3, 2]])
def test_a_row_cannot_be_solved_from_a_centre_and_scale(rare):
    """Nor from an array's, whose columns cannot be left out."""

    def settings(factor):
        values = np.zeros((400, 2))
        values[:, 1] = np.arange(400) / 7
        values[: len(rare), 0] = [rare[0] * factor, *rare[1:]]
        return [fitted(source) for source in (values, pd.DataFrame(values))]

    assert settings(1) == settings(1.1)


def test_a_count_in_one_row_and_the_usual_total_are_not_stored():
    def counts(rare):
        genes = pd.DataFrame({"a": np.arange(41) * 13 % 50 + 5000, "b": 4321 + np.arange(41) % 3, "rare": 0})
        genes.loc[7, "rare"] = rare
        return fitted(genes, counts=True).features[0]

    assert counts(40).centre[2] == counts(44).centre[2] == 0
    assert counts(40).total == 9300


def test_a_texts_words_are_common_and_are_no_names():
    notes = [f"Okonkwo called about invoice {row}" for row in range(10)] + ["he has porphyria"] * 6
    text = fitted(pd.DataFrame({"x": notes}), text_backbone="ngrams").features[0]
    assert set(text.words) == {"called", "about", "invoice"}
    few = fitted(pd.DataFrame({"x": notes[-7:-5]}), text_columns="x", text_backbone="ngrams").features[0]
    assert not any(few.centre)


def test_an_images_extremes_are_not_stored(tmp_path):
    images = np.random.default_rng(0).uniform(-317, 912, (3, 8, 8)).astype("f4")
    for number, image in enumerate(images):
        tifffile.imwrite(tmp_path / f"{number}.tif", image)
    for source in (images, tmp_path):
        assert_holds_none_of(fitted(source), images)
