"""A model reads each later file as it read the one that it was fitted on, or refuses it."""

import datetime
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import latentune as lt
from latentune.preprocessing import Preprocessing, fit_preprocessing
from latentune.store.migrations.models import preprocessing_from_1, preprocessing_from_2

NAMES = (f"{number}.csv" for number in itertools.count())
RACES = ["1:07:26", "51:29", "1:09:06", "44:10", "58:30", "1:02:11"]
MINUTES = ["41:30", "51:29", "44:10", "58:30", "47:05"]
SHARES = ["15%", "88%", "77%", "40%", "62%"]
DOSES = ["1,5", "2,25", "1,234", "3,75", "2,125"]
DAY_FIRST = ["25/12/2023", "01/02/2024", "14/03/2024", "05/06/2024"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, separator=","):
    """As a text file, or with no `separator` as it is."""
    if not separator:
        return lt.load_data(frame)
    frame.to_csv(path := Path(next(NAMES)), sep=separator, index=False)
    return lt.load_data(path)


def column(cells, separator=","):
    return saved(pd.DataFrame({"id": [f"r{row}" for row in range(len(cells))], "x": cells}), separator)


def reopened(preprocessing):
    return TypeAdapter(Preprocessing).validate_json(preprocessing.model_dump_json())


def cells_of(preprocessing, data):
    return preprocessing.features[0].cells(data.items.columns, data.rows)[:, 0]


def read_later(first, later, separators=",,"):
    preprocessing = reopened(fit_preprocessing(column(first, separators[0]), None))
    return cells_of(preprocessing, column(later, separators[1:]))


def days(*dates):
    return np.array(dates, "M8[D]").astype(float)


@pytest.mark.parametrize(
    ("first", "later", "separators", "values"),
    [
        (RACES, ["41:30", "42:00"], ",,", [41.5 / 60, 0.7]),
        (["1:07:26", "0:51:29", "0:44:10", "1:02:11"], ["42:00"], ",,", [0.7]),
        (MINUTES, ["58:30", "1:15:00"], ",,", [58.5, 75]),
        (MINUTES, ["41:30:00"], ",,", [41.5]),
        (["2:29", "3:10", "4:45", "2:58"], ["2:30", "3:00:36"], ",,", [2.5, 3.01]),
        (["2:29", "3:10", "4:45", "2:58"], [datetime.time(2, 30)], ",", [2.5]),
        (["0:10", "13:10", "22:45", "8:58"], ["12:15 AM"], ",,", [0.25]),
        (SHARES, ["45", "0", "7%"], ",,", [0.45, 0, 0.07]),
        (SHARES, ["0.45", "0.07"], ",,", [0.45, 0.07]),
        (SHARES, [0.45, np.nan], ",", [0.45, np.nan]),
        (SHARES, [np.inf, 0.2], ",", [np.nan, 0.2]),
        (["0.5%", "1.25%", "2%", "3%"], ["0.75", "2"], ",,", [0.0075, 0.02]),
        (["57.9%", "6.0", "12%"], ["0.5"], ",,", [0.005]),
        ([15, 88, 77, 40, 62], ["45%", "0.5%", "145%"], ",,", [45, 0.5, 145]),
        ([0.15, 0.88, 0.77, 0.4], ["45%", "100%"], ",,", [0.45, 1]),
        (["30 kg", "41 kg", "7 kg"], ["12", "<4 KG", "n/a"], ",,", [12, 2, np.nan]),
        ([1.5, 2, 4.25], ["$3", "<0.5", "<LOD"], ",,", [3, 0.25, 0]),
        (DOSES, ["1,234"], ";;", [1.234]),
        (DOSES, ["1,234"], ",,", [1.234]),
        (["1.200,5", "900", "2.400"], ["1.234"], "\t\t", [1234]),
        ([1.5, 2.25, 1.234], ["1.234"], ";;", [1.234]),
        ([1.5, 2.25, 1.234], ["1,234", "1,5"], ",;", [1.234, 1.5]),
        ([1.5, 2.25, 1.234], ["1,5"], ",,", [1.5]),
        (DOSES, ["1.234", "1.5"], ";,", [1.234, 1.5]),
        (DOSES, [1.234], ";", [1.234]),
        (DAY_FIRST, ["01/02/2024"], ",,", days("2024-02-01")),
        (DAY_FIRST, ["2024-01-02", "12/25/2024"], ",,", days("2024-01-02", "2024-12-25")),
        (["12/25/2023", "01/02/2024", "03/14/2024"], ["01.02.2024"], ",;", days("2024-02-01")),
        (["12.25.2023", "01.02.2024", "03.14.2024"], ["01.02.2024"], ",,", days("2024-01-02")),
        (["EU", "NA", "SA"] * 3, ["NA"], ",,", [1]),
        (["+", "-"] * 3, ["-", "?"], ",,", [1, np.nan]),
        (["0.5", "1.5", "3+"] * 5, ["1,5"], ",;", [1]),
        (["1", "1,2", "2,3", "3"] * 3, ["1,2"], ",,", [0]),
    ],
)
def test_a_later_file_is_read_on_the_models_scale(first, later, separators, values):
    np.testing.assert_allclose(read_later(first, later, separators), values)


@pytest.mark.parametrize(
    ("first", "later", "separators", "message"),
    [
        (SHARES, ["45", "60", "0.5"], ",,", "row 4, column 'x': '0.5' is not written as .* such as 45%"),
        (RACES, ["1:02:11", "51:29:00"], ",,", "'51:29:00' is not written as"),
        (RACES, ["2490"], ",,", "'2490' is not written as .* such as 1:02:11"),
        (["30 kg", "41 kg", "7 kg"], ["12 lb"], ",,", "row 2, column 'x': '12 lb' .* such as 12 kg"),
        (["30 kg", "41 kg", "7 kg"], ["12%"], ",,", "'12%' is not written as"),
        (["$30", "$41", "$7"], ["€12"], ",,", "'€12' is not written as"),
        ([30, 41, 7], ["8.3M"], ",,", "'8.3M' is not written as"),
        ([30, 41, 7], ["2:30"], ",,", "'2:30' is not written as"),
        ([1.5, 2.25, 1.234], ["1,234"], ",;", "'1,234' could be read as either"),
        ([1.5, 2.25, 1.234], ["1,5", "1,234 "], ",", "row 1, column 'x': '1,234' could be read as either"),
        (DOSES, ["1,234"], ";,", "'1,234' could be read as either"),
        (DAY_FIRST, ["12/25/2024", "01/02/2024"], ",,", "row 3, column 'x': cannot tell .* in '01/02/2024'"),
        (["25.12.2023", "01.02.2024", "14.03.2024"], ["01/02/2024"], ";,", "cannot tell"),
    ],
)
def test_a_cell_in_doubt_is_refused(first, later, separators, message):
    with pytest.raises(lt.LatentuneError, match=message):
        read_later(first, later, separators)


def test_describing_a_file_first_does_not_change_how_it_is_read():
    def read_once_described(first, later, separator):
        data = column(later, separator)
        data.describe()
        return cells_of(fit_preprocessing(column(first, separator), None), data)

    with pytest.raises(lt.LatentuneError, match="'51:29:00' is not written as"):
        read_once_described(RACES, ["1:02:11", "58:30", "51:29:00"], ",")
    assert read_once_described([100, 250, 370], [*range(100, 400), "1,5"], ";")[-1] == 1.5


def test_a_reading_chosen_by_size_is_named(capsys):
    read_later(SHARES, ["45"])
    assert "reading '45' as 0.45" in capsys.readouterr().err


def awkward_table(random, mark):
    """Each column has cells that say little by themselves."""

    def drawn(*cells):
        return random.permutation(np.resize(cells, 24))

    numbers = {
        "dose": drawn("1.234", "2.5", "0.75", "3.125", "", "12"),
        "share": drawn("45%", "0.5", "12.5%", "60", "7%", "80%", "0"),
        "level": drawn("<0.01", "1.125", "2.5", "ND", ">100", "7", "8", "9", "10", "11", "12", "13", "14"),
        "weight": drawn(*(f"{kilos}.250 kg" for kilos in range(1, 12)), "0.5 kg", "7", "n/a"),
        "price": drawn("1_200", "950", "12_500.75", "3_000", "-"),
    }
    marks = str.maketrans("._", ".," if mark == "." else ",.")
    return pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(24)],
            **{name: [cell.translate(marks) for cell in cells] for name, cells in numbers.items()},
            "time": drawn(*RACES, *MINUTES, "39:01", "40:02", "1:00:00"),
            "day": drawn(*DAY_FIRST, "03/04/2024", "unknown"),
            "region": drawn("NA", "EU", "SA"),
            "strand": drawn("+", "-"),
            "floor": drawn("1", "2", "3+"),
        }
    )


@pytest.mark.parametrize(("mark", "separator"), [(".", ","), (".", ";"), (",", ";"), (",", "\t"), (",", "")])
def test_any_subset_of_rows_gives_the_same_inputs(mark, separator):
    random = np.random.default_rng(0)
    frame = awkward_table(random, mark)
    whole = saved(frame, separator)
    fitted = fit_preprocessing(whole, None)
    assert not fitted.left_out
    inputs = fitted.prepare(whole, slice(None)).numpy()
    subsets = [[row] for row in range(24)] + [random.permutation(24)[:size] for size in range(2, 24, 3)]
    for rows in subsets:
        later = saved(frame.iloc[rows], separator)
        np.testing.assert_array_equal(reopened(fitted).prepare(later, slice(None)), inputs[rows], err_msg=str(rows))


def test_counts_keep_their_thousands_separator():
    frame = pd.DataFrame({"a": ["1.200", "3", "45,0"], "b": ["7", "2.500", "1,0"]})
    frame.to_csv("all.csv", sep=";", index=False)
    fitted = reopened(fit_preprocessing(lt.load_data("all.csv", counts=True), None))
    assert fitted.given(saved(frame[:1], ";"), slice(None)).to_numpy().tolist() == [[1200, 7]]


def test_a_model_of_an_array_keeps_the_parsers_of_its_first_table():
    fitted = fit_preprocessing(lt.load_data(np.linspace([15, 1], [90, 4], 9)), None)
    named = reopened(fitted.named_after(saved(pd.DataFrame({"share": SHARES, "dose": DOSES}), ";")))
    later = saved(pd.DataFrame({"dose": ["1,234"], "share": ["45%"]}), ";")
    np.testing.assert_allclose(named.given(later, slice(None)), [[45, 1.234]])


def test_earlier_formats_still_take_their_choices_from_each_file():
    def migrated(settings):
        return TypeAdapter(Preprocessing).validate_json(json.dumps(preprocessing_from_2(settings)))

    number = {"name": "x", "centre": 1.0, "scale": 1.0}
    second = migrated({"kind": "table", "features": [number | {"kind": "number"}], "of_format_1": False})
    np.testing.assert_allclose(cells_of(second, column(["41:30"])), [41.5])
    np.testing.assert_allclose(cells_of(second, column(["42:00", "1:00:36"])), [0.7, 1.01])
    first = migrated(preprocessing_from_1({"kind": "table", "features": [number | {"categories": []}]}))
    np.testing.assert_allclose(cells_of(first, column(["45%"])), [45])
    vector = migrated(preprocessing_from_1({"kind": "vector", "centre": [0.0], "scale": [1.0]}))
    np.testing.assert_allclose(vector.given(column(["45%"]), slice(None)), [[45]])
