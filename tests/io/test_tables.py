"""Tables as data: reading them as people save them, and modelling their columns."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import same_weights
from scipy import special, stats

import latentune as lt
from latentune.preprocessing import fit_preprocessing
from latentune.vae.networks.likelihoods import Mixed

CLEAN = "id,label,Dose mg,site,sick\na,007,1.5,Île,yes\nb,NA,,north,no\nc,,1200.25,north,\nd,007,-3,south,no\n"


def read(tmp_path, content, **settings):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return lt.load_data(tmp_path / "t.csv", **settings)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("1200.25", "1,200.25").encode("utf-16"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200.25", "1.200,25"),
        "\ufeffTrial 3,,,,\n\n" + CLEAN.replace("\nb", "\n,,,,\nb") + "\n\n",
        CLEAN.replace("id,label,Dose mg", " ID ,Label,dose_MG")
        .replace("NA,,", "NA,n/a,")
        .replace("north,\n", "north,?\n"),
        CLEAN.replace("-3", "\N{MINUS SIGN}3").replace("south", "south "),
        pd.read_csv(io.StringIO(CLEAN), dtype=str, na_filter=False).iloc[:, ::-1].to_csv(),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    data = read(tmp_path, content)
    assert data.ids.tolist() == list("abcd")
    assert data.label_names.tolist() == ["007", "NA", "", "007"]
    np.testing.assert_array_equal(data.items.find("Dose mg").checked_numbers(), [1.5, np.nan, 1200.25, -3])
    assert data.items.find("site").texts().tolist() == ["Île", "north", "north", "south"]
    assert data.items.find("sick").texts().tolist() == ["yes", "no", "", "no"]
    assert data.items.shape == (3,)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("0.5,0.1,0.7\n1,2,3\n", ["x0", "x1", "x2"], 2),
        ("400,410,420\n1,2,3\n", ["400", "410", "420"], 1),
        ("Exported,today\na,b,c,d\n1,2,3,4\n", list("abcd"), 1),
        ("height\n1\n2\n", ["height"], 2),
    ],
)
def test_finding_the_header(tmp_path, content, names, rows):
    data = read(tmp_path, content)
    assert (list(data.items.columns), data.ids.tolist()) == (names, list(map(str, range(rows))))


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("a,b\n1,2\n2,0..1\n3,4\n", {}, r"t\.csv, row 3, column 'b': '0\.\.1' is not"),
        ("a,b\n1,2\n2,1e99\n3,4\n", {}, "row 3, column 'b': '1e.99' is too large"),
        ("a;b\n1;1,234\n2;5\n", {}, "row 2, column 'b': '1,234' could be read as either"),
        ("a;b\n1;1.234\n2;5\n", {}, "'1.234' could be read as either"),
        ("a\tb\n1\t1,125\n2\t5\n", {}, "'1,125' could be read as either"),
        ("id,x\na,1\na,2\n", {}, "row 3, column 'id': the id 'a' is also in row 2"),
        ("a,a\n1,2\n", {}, "more than one column"),
        ("a,b\n", {}, "no rows"),
        ("id,label\n1,a\n", {}, "nothing describes"),
        ("a,b\n1,2\n1,2\n", {}, "'a', 'b': constant or empty"),
        ("a,b\n1,2\n", {"label_column": "kind"}, "--label-column: .* no column 'kind'"),
        ("a,b\n1,2\n", {"drop_columns": ["c"]}, "--drop-column"),
        pytest.param("a," * 100_001 + "\n", {}, "limit is 100,000", id="too wide"),
    ],
)
def test_bad_tables(tmp_path, content, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        fit_preprocessing(read(tmp_path, content, **settings), None)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    kind = np.arange(240) % 3
    frame = pd.DataFrame(
        {
            "label": np.array(["a", "b", "c"])[kind],
            "colour": np.array(["red", "green", "=blue"])[kind],
            "weight": (100 * kind + random.normal(500, 5, 240)).round(2),
            "height": (random.normal(kind, 0.1)).round(3),
            "big": kind == 2,
            "batch": 7,
            "sample": [f"s{row}" for row in range(240)],
            "counter": np.arange(240) + 100,
        }
    )
    return frame.assign(weight=frame["weight"].mask(random.random(240) < 0.3))


@pytest.fixture(scope="module")
def model(frame):
    return lt.pretrain(frame, latents=3, steps=200)


def test_constant_and_id_like_columns_are_left_out_with_a_notice(frame, capsys):
    features = fit_preprocessing(lt.load_data(frame), None).features
    assert [(each.name, each.kind) for each in features] == [
        ("colour", "category"),
        ("weight", "number"),
        ("height", "number"),
        ("big", "binary"),
    ]
    assert capsys.readouterr().err.splitlines() == [
        "Leaving out 'batch': constant or empty.",
        "Leaving out 'sample', 'counter': like ids. "
        "If such a column names the rows, --id-column puts it in the output.",
    ]


def test_reconstructions_fill_in_missing_cells_in_the_tables_own_units(model, frame):
    made = lt.generate(model, frame, count=240)
    assert made["colour"].tolist() == frame["colour"].tolist()
    assert made["big"].tolist() == frame["big"].astype(str).tolist()
    np.testing.assert_allclose(made["weight"], 500 + 100 * (np.arange(240) % 3), atol=45)
    assert lt.generate(model, frame, kind="traversals", count=2).shape == (18, 2 + 4)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_every_format_and_column_order_gives_one_model(frame, tmp_path, suffix):
    path, backwards = tmp_path / f"t{suffix}", frame.iloc[:, ::-1].replace("=blue", "blue")
    getattr(backwards, {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[suffix])(path, index=False)
    assert same_weights(lt.pretrain(path, steps=2), lt.pretrain(frame.replace("=blue", "blue"), steps=2))


def test_columns_are_matched_by_name(model, frame, tmp_path):
    model.save(tmp_path / "model")
    model, expected = lt.load_model(tmp_path / "model"), model.embed(frame).mean
    shuffled = frame[["big", "height", "weight", "colour"]].rename(columns=str.upper).assign(new="anything")
    np.testing.assert_array_equal(model.embed(shuffled).mean, expected)
    unseen, empty = (model.embed(frame.assign(colour=colour)).mean for colour in ("pink", None))
    np.testing.assert_array_equal(unseen, empty)
    with pytest.raises(lt.LatentuneError, match="lacks columns that the model reads: 'height'"):
        model.embed(frame.drop(columns="height"))


def test_the_mixed_likelihood_skips_missing_cells():
    likelihood, output = Mixed(2, 1, [3]), torch.tensor([[0.3, -1.0, 0.7, 0.1, 0.2, 2.0]] * 2, requires_grad=True)
    target = torch.tensor([[1.0, 0.5, 1, 0, 1, 0], [1.0, np.nan, np.nan, np.nan, np.nan, np.nan]])
    numeric = stats.norm.logpdf([1, 0.5], [0.3, -1], np.log(2) + 0.02)
    whole = numeric.sum() + np.log(special.expit(0.7)) + special.log_softmax([0.1, 0.2, 2])[1]
    cost = likelihood(output, target)
    np.testing.assert_allclose(cost.detach(), [-whole, -numeric[0]], rtol=1e-5)
    cost.sum().backward()
    assert output.grad[1].count_nonzero() == 1


def test_every_verb_takes_a_table(cli, frame):
    frame.rename(columns={"label": "kind"}).to_csv("t.csv", index=False)
    table = ("t.csv", "--id-column", "sample", "--label-column", "kind", "--drop-column", "colour")
    assert cli("info", *table, "--json")["missing_cells"] == frame["weight"].isna().sum()
    cli("pretrain", *table, "-o", "base", "--steps", 30, "--latents", 4)
    cli("finetune", *table, "-m", "base", "-o", "tuned", "--steps", 30, "--labelled-fraction", 0.1)
    cli("decorrelate", *table, "-m", "tuned", "-o", "white", "--rotate", "pairs", "--sequence", "--gap", 3)
    cli("disentangle", *table, "-m", "base", "-o", "axes", "--sequence", "--steps", 3)
    labelled = pd.DataFrame(cli("classify", *table, "-m", "white", "--json")["rows"])
    assert labelled["id"].tolist() == frame["sample"].tolist()
    assert np.mean(labelled["label"] == frame["label"]) > 0.95
    assert int(cli("search", *table, "-m", "white", "--like", "s2", "--json")["rows"][0]["id"][1:]) % 3 == 2
    assert cli("evaluate", *table, "-m", "white", "--task", "generative", "--json")["kl"] > 0
    cli("generate", "-m", "base", "-o", "rows.csv")
    assert list(pd.read_csv("rows.csv")) == ["weight", "height", "big"]


@pytest.mark.parametrize(
    ("content", "ids", "columns"),
    [
        ("name,type,v\na,x,1\nb,label,2\n", "01", {"name": ["a", "b"], "type": ["x", "label"], "v": ["1", "2"]}),
        ("5.1,3.5,setosa\n4,NA,other\n", "01", {"x0": ["5.1", "4"], "x1": ["3.5", ""], "x2": ["setosa", "other"]}),
        ('"u"\t"v"\n"a"\t1\t2\n"b"\t3\t4\n', "ab", {"u": ["1", "3"], "v": ["2", "4"]}),
        (
            "u;v\n0,5;1.234\n1,5;0.987\n2,5;1.111\n",
            "012",
            {"u": ["0.5", "1.5", "2.5"], "v": ["1.234", "0.987", "1.111"]},
        ),
        ("u,v,w\n+,NA,5'10\n-,EU,1 2\n", "01", {"u": ["+", "-"], "v": ["NA", "EU"], "w": ["5'10", "1 2"]}),
        ('"","u"\n"1",5\n"2",6\n', "12", {"u": ["5", "6"]}),
        ("ID,EXP-42,\nid,u,label\na,1,\nb,2,x\n", "ab", {"u": ["1", "2"]}),
        ("id,u\na,1 000\nb,2\nc,3%\nTotal,6\n", "abc", {"u": ["1000", "2", "3"]}),
    ],
)
def test_tables_that_are_easy_to_misread(tmp_path, content, ids, columns):
    data = read(tmp_path, content)
    assert data.ids.tolist() == list(ids)
    assert {name: as_read(column) for name, column in data.items.columns.items()} == columns


def as_read(column):
    if not column.mostly_numbers:
        return column.texts().tolist()
    return ["" if np.isnan(value) else f"{value:g}" for value in column.checked_numbers()]


def test_a_missing_binary_cell_is_neither_category(model, frame):
    means = model.embed(frame[:3].assign(colour="red", weight=500, height=0, big=[True, False, None])).mean
    assert len(np.unique(means, axis=0)) == 3


def test_the_worksheet_that_is_read_is_named(tmp_path, capsys):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"note": list("abc"), "by": list("xyz")}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"label": ["a", "b"], "x": [1, 2]}).to_excel(book, sheet_name="Data", index=False)
    assert lt.load_data(tmp_path / "t.xlsx").classes == ("a", "b")
    assert "only the worksheet 'Data'" in capsys.readouterr().err
