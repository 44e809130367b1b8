"""The kinds of column: how each is recognised, read, restored and exported."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from scipy import stats

import latentune as lt
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.columns import text as text_column
from latentune.preprocessing.columns.count import Counts
from latentune.vae.networks.likelihoods import NegativeBinomial

RANDOM = np.random.default_rng(0)
DAYS = pd.date_range("2021-01-05", periods=60, freq="17D")
TOPICS = {"card": "my card was declined", "login": "cannot reset the password", "refund": "please send money back"}


def fitted(cells, **settings):
    """The feature of a column `x`, or else why it is left out; and its cells."""
    data = lt.load_data(pd.DataFrame({"x": cells, "other": np.arange(len(cells)) / 7}), **settings)
    preprocessing = fit_preprocessing(data, None)
    if "x" in preprocessing.left_out:
        return preprocessing.left_out["x"], None
    feature = preprocessing.features[0]
    return feature, feature.cells(data.items.columns, data.rows)[:, 0]


@pytest.mark.parametrize(
    ("cells", "numbers", "said"),
    [
        (["45%", "7.5 %", "0.2"], [0.45, 0.075, 0.2], ""),
        (["-$30.93", "$1,421.81", "($5.00)", "$-2"], [-30.93, 1421.81, -5, -2], ""),
        (["<0.01", "1.5", "> 100"], [0.005, 1.5, 100], "2 limits"),
        (["30.9 kg", "1,421.8kg", "7"], [30.9, 1421.8, 7], "numbers of kg"),
        (["1,5 mg/L", "2,25 mg/L", "3 mg/L"], [1.5, 2.25, 3], "numbers of mg/l"),
        (["0:30", "24:06", "1:03:00", "1:30 PM"], [0.5, 24.1, 1.05, 13.5], "hours and minutes"),
        (["inf", "-Infinity", "1.5", "2"], [np.nan, np.nan, 1.5, 2], "2 infinite cells"),
        (["57.9%", "6.0", "12%"], [0.579, 0.06, 0.12], ""),
        (["58:30", "1:02:06", "45:00"], [0.975, 1.035, 0.75], "hours and minutes"),
        (["<LOD", "(57.29)", "∞", "2"], [0, -57.29, np.nan, 2], "1 limit"),
        (["USD 12.50", "USD 3.00", "7 Usd"], [12.5, 3, 7], "numbers of usd"),
        (["1,25", "1,5", "2", "2,5", "5", "4,75"] * 2, [1.25, 1.5, 2, 2.5, 5, 4.75] * 2, ""),
        (["1,5", "2,5", "3,25"] * 4, [1.5, 2.5, 3.25] * 4, ""),
    ],
)
def test_numbers_with_something_said_of_them(cells, numbers, said, capsys):
    feature, read = fitted(cells)
    assert feature.kind == "number"
    np.testing.assert_allclose(read, numbers)
    assert said in (notices := capsys.readouterr().err) and bool(notices) == bool(said)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["1", "1,2", "2,3", "3"] * 3, ("1", "1,2", "2,3", "3")),
        (["red", "Red.", "ｒｅｄ", "red", "blue", "green"] * 2, ("blue", "green", "red")),  # noqa: RUF001
        (["0", "1", "2", "2,1"] * 3, ("0", "1", "2", "2,1")),
        (["1.2.11", "1.3.10", "2.1.12"] * 3, ("1.2.11", "1.3.10", "2.1.12")),
        (["1", "2", "3", "3+"] * 5, ("1", "2", "3+", "3")),
        (["yes", "yes", "TRUE", "0", "no", "no"], ("no", "yes")),
    ],
)
def test_categories(cells, categories):
    feature, read = fitted(cells)
    assert sorted(feature.categories) == sorted(categories)
    assert not np.isnan(read).any()


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"S{row}" for row in range(30)], "like ids"),
        ([f"S{row % 20}" for row in range(30)], "neither numbers nor"),
        ([f"{row}.5 ± 0.4" for row in range(30)], "neither numbers nor"),
        ([f"24-01-{day:02}" for day in range(1, 30)], "cannot be told apart"),
        ([f"{row}.5 {'kg' if row % 2 else 'g'}" for row in range(30)], "several units"),
        ([f"{day}/{month}/2024" for day in range(1, 7) for month in range(1, 6)], "cannot be told apart"),
        ([f"[{row}.5, {'2.5, ' * (row % 2)}1]" for row in range(30)], "lists of numbers"),
    ],
)
def test_the_reason_for_leaving_a_column_out_is_true(cells, reason):
    assert reason in fitted(cells)[0]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y", "%B %d, %Y", "%Y/%m/%d 0:00"]
)
def test_dates_in_any_form(form):
    feature, days = fitted(DAYS.strftime(form))
    assert feature.kind == "date"
    np.testing.assert_array_equal(days, (DAYS - pd.Timestamp("1970")).days)


def test_short_years_and_gaps_among_dates():
    for cells, dates in (
        (["Feb-19", "Mar-19", "Jan-20"], ["2019-02", "2019-03", "2020-01"]),
        (["1/16/46", "1/26/78", "2/3/04"], ["1946-01-16", "1978-01-26", "2004-02-03"]),
    ):
        np.testing.assert_array_equal(fitted([*cells, "unknown"])[1], [*np.array(dates, "M8[D]").astype(int), np.nan])


@pytest.mark.parametrize("cell", ["$8.3M", "1O"])
def test_a_letter_after_one_number_is_not_the_columns_unit(cell):
    with pytest.raises(lt.LatentuneError, match="is not a number"):
        fitted(["297425", "1200", cell, "7"])


def test_later_dates_follow_the_models_order_or_are_refused():
    model = lt.pretrain(pd.DataFrame({"x": DAYS.strftime("%m/%d/%Y")}), steps=1)
    typed, stored = (
        model.embed(pd.DataFrame({"x": [each]})).mean for each in ("02/03/2022", pd.Timestamp("2022-02-03"))
    )
    np.testing.assert_array_equal(typed, stored)
    with pytest.raises(lt.LatentuneError, match="row 0, column 'x': 'soon' is not a date"):
        model.embed(pd.DataFrame({"x": ["soon"]}))
    with pytest.raises(lt.LatentuneError, match="whether the day or the month"):
        lt.pretrain(pd.DataFrame({"x": DAYS}), steps=1).embed(pd.DataFrame({"x": ["02/03/2022"]}))


@pytest.mark.parametrize("cell", [list, np.array, lambda row: ",".join(map(str, row)), lambda row: str(np.array(row))])
def test_a_vector_in_each_cell_is_a_column_for_each_number(cell):
    vectors = RANDOM.normal(size=(5, 4)).round(3)
    data = lt.load_data(pd.DataFrame({"v": list(map(cell, vectors.tolist()))}))
    np.testing.assert_array_equal(data.read(slice(None), (4,)), vectors)


@pytest.fixture(scope="module")
def tickets():
    topic = np.array(list(TOPICS))[np.arange(60) % 3]
    return pd.DataFrame(
        {
            "message": [f"{TOPICS[name]} ref {RANDOM.integers(10**4)}" for name in topic],
            "opened": DAYS,
            "weight": RANDOM.uniform(2, 12, 60),
            "paid": RANDOM.random(60) < 0.5,
            "shop": RANDOM.choice(["north", "south", "west"], 60),
            "label": np.where(np.arange(60) < 12, topic, ""),
        }
    )


@pytest.fixture(scope="module")
def ticket_model(tickets):
    return lt.label(lt.load_data(tickets, text_backbone="ngrams"), keep_model=True, steps=150).model


def test_text_is_read_beside_other_columns(ticket_model, tickets, tmp_path, cli):
    ticket_model.save("model")
    kinds = {name: how.split(",")[0] for name, how in cli("info", "model", "--json")["columns"].items()}
    assert kinds == {"message": "text", "opened": "date", "weight": "number", "paid": "binary", "shop": "category"}
    tickets.to_excel("t.xlsx", index=False)
    assert cli("info", "t.xlsx", "--json")["columns"] == kinds
    assert lt.classify("model", "t.xlsx")["label"].tolist() == list(TOPICS) * 20
    made = ticket_model.as_seen(lt.load_data(tickets))
    assert (
        np.mean([words.split(",")[0] in text for words, text in zip(made["message"], tickets["message"], strict=True)])
        > 0.9
    )
    assert made["opened"].tolist() == DAYS.strftime("%Y-%m-%d").tolist()


def test_true_and_false_may_come_back_as_1_and_0(ticket_model, tickets, capsys):
    same = lt.classify(ticket_model, tickets.assign(paid=tickets["paid"].astype(int)))
    pd.testing.assert_frame_equal(same, lt.classify(ticket_model, tickets))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weight", lambda cells: cells * 1000),
        ("weight", lambda cells: cells / 1000),
        ("shop", lambda cells: cells.str[0]),
        ("opened", lambda cells: cells + pd.Timedelta(days=4000)),
    ],
)
def test_later_data_that_differs_is_named(ticket_model, tickets, name, change, capsys):
    lt.classify(ticket_model, tickets.assign(**{name: change(tickets[name])}))
    assert {line.split("'")[1] for line in capsys.readouterr().err.splitlines() if "'" in line} == {name}


@pytest.mark.slow
def test_every_kind_is_exported(tickets, tmp_path):
    counted = tickets.assign(weight=RANDOM.poisson(5, 60), more=RANDOM.poisson(9, 60))
    data = lt.load_data(counted, text_backbone="ngrams", counts=True)
    model = lt.pretrain(data, steps=2, latents=3)
    lt.export(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    features = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])["features"]
    assert [len(each["categories"]) for each in features] == [0, 0, 2, 3, 0]
    cells = np.hstack([each.cells(data.items.columns, data.rows) for each in model.config.preprocessing.features])
    np.testing.assert_allclose(session.run(["mean"], {"x": cells.astype("f4")})[0], model.embed(data).mean, atol=1e-3)


@pytest.fixture
def encoder(tmp_path):
    """A small random BERT in a folder stands for a model from the hub."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join(TOPICS.values()).split()]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizer(str(tmp_path / "vocab.txt")).save_pretrained(tmp_path / "bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def test_a_sentence_encoder_gives_the_mean_token_and_runs_once_a_text(encoder, monkeypatch):
    texts = ["please send money back", "my card", "reset"]
    feature, _ = fitted(texts, text_columns="x", text_backbone=encoder)
    network, tokenizer = (
        transformers.AutoModel.from_pretrained(encoder),
        transformers.AutoTokenizer.from_pretrained(encoder),
    )
    with torch.no_grad():
        alone = torch.stack([network(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in texts])
    monkeypatch.setattr("latentune.preprocessing.sentences._compute", lambda *_: pytest.fail("computed again"))
    found = text_column.embeddings(feature.text_encoder, texts)
    np.testing.assert_allclose(found, alone / alone.norm(dim=1, keepdim=True), atol=1e-5)


def test_without_the_extra_text_is_read_by_ngrams(tickets, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert fitted(tickets["message"])[0].encoder == "ngrams"
    assert "character n-grams" in capsys.readouterr().err


@pytest.fixture(scope="module")
def cells():
    """Three kinds of cell, read to depths that differ thirtyfold."""
    shares = RANDOM.dirichlet(np.full(40, 0.3), 3)[np.arange(90) % 3]
    return pd.DataFrame(RANDOM.poisson(shares * np.geomspace(100, 3000, 90)[:, None])).add_prefix("gene")


def test_counts_are_suggested_scaled_by_their_total_and_restored(cells, capsys):
    fit_preprocessing(lt.load_data(cells), None)
    assert "--counts" in capsys.readouterr().err
    data = lt.load_data(cells, counts=True)
    preprocessing = fit_preprocessing(data, None)
    inputs, deeper = (preprocessing.prepare(each, slice(None)) for each in (data, lt.load_data(cells * 3)))
    torch.testing.assert_close(deeper[:, :-1], inputs[:, :-1])
    restored = preprocessing.restore(inputs)
    np.testing.assert_allclose(restored, cells[list(restored)], atol=0.01)
    with pytest.raises(lt.LatentuneError, match="column 'gene1': -1 is not a count"):
        lt.pretrain(lt.load_data(cells.assign(gene1=[-1, *cells["gene1"][1:]]), counts=True))


def test_a_model_of_counts_learns_each_kinds_shares(cells):
    counts = cells.loc[:, cells.std() > 0].to_numpy()
    made = lt.generate(lt.pretrain(lt.load_data(counts, counts=True), steps=200), counts, count=90).to_numpy()
    shares = [[each[kind::3].sum(0) / each[kind::3].sum() for kind in range(3)] for each in (made, counts)]
    np.testing.assert_allclose(*shares, atol=0.05)


def test_the_likelihood_of_counts_is_negative_binomial():
    feature = Counts(name="counts", names=("a", "b"), total=10, centre=(1, 2), scale=(0.5, 2))
    likelihood, output = NegativeBinomial(feature), torch.tensor([[0.3, 2.0, 0]])
    likelihood.log_shape.data = torch.tensor([2.0, 5]).log()
    means, shapes = np.exp([0.3, 2]) * 30 / 10, np.array([2, 5])
    cost = likelihood.each(output, feature.encode(torch.tensor([[0.0, 30]])))[0, :2].detach()
    np.testing.assert_allclose(cost, -stats.nbinom.logpmf([0, 30], shapes, shapes / (shapes + means)), rtol=1e-4)


def test_a_model_of_format_1_still_reads_45_percent_as_45(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", tmp_path)
    table = pd.read_csv(tmp_path / "table.csv")
    lt.load_model(tmp_path / "table").save(tmp_path / "again")
    for model in map(lt.load_model, (tmp_path / "table", tmp_path / "again")):
        percent = model.embed(table.assign(x1=table["x1"].astype(str) + "%"))
        np.testing.assert_array_equal(percent.mean, model.embed(table).mean)
        assert percent.fingerprint == lt.Embedding.load(tmp_path / "table.posteriors.npz").fingerprint
