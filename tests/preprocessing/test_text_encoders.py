"""A text encoder runs as it declares. The right values are worked out from its tokens' states."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from encoders import WORDS, as_format_2, declare, save_bert

import latentune as lt
from latentune.preprocessing.columns.text import choose_encoder, embeddings

TEXTS = ["the parcel never came", "my card broke", "card"]
DENSE = {"linear.weight": torch.linspace(-1, 1, 80).view(5, 16).sin(), "linear.bias": torch.linspace(-1, 1, 5)}
POOLINGS = {
    "pooling_mode_cls_token": lambda states: states[0],
    "pooling_mode_max_tokens": lambda states: states.amax(0),
    "pooling_mode_lasttoken": lambda states: states[-1],
}


@pytest.fixture
def bert(tmp_path):
    network = save_bert(tmp_path / "bert")

    @torch.no_grad()
    def states_of(text):
        return network(torch.tensor([[WORDS.index(word) for word in f"[CLS] {text} [SEP]".split()]]))[0][0]

    return tmp_path / "bert", states_of


def unit(vector):
    return vector / vector.norm()


def assert_embeds(folder, texts, expected):
    found = embeddings(choose_encoder(folder), texts)
    np.testing.assert_allclose(found, torch.stack(list(map(unit, expected))), atol=1e-5)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_the_declared_pooling_is_used(bert, pooling, capfd):
    folder, states_of = bert
    declare(folder, pooling)
    capfd.readouterr()
    assert_embeds(folder, TEXTS, [POOLINGS[pooling](states_of(text)) for text in TEXTS])
    assert capfd.readouterr().err == ""


def test_dense_layers_and_the_prompt_count(bert):
    folder, states_of = bert
    for sign in (1, -1):  # and a change to a layer is not hidden by the cache
        weight, bias = (sign * each for each in DENSE.values())
        declare(folder, "pooling_mode_cls_token", dict(zip(DENSE, (weight, bias), strict=True)), prompt="topic ")
        assert_embeds(folder, TEXTS, [(weight @ states_of(f"topic {text}")[0] + bias).tanh() for text in TEXTS])


def test_a_long_text_is_read_in_pieces_within_the_declared_limit(bert):
    folder, states_of = bert
    declare(folder, "pooling_mode_cls_token", most_tokens=7, prompt="topic ")
    pieces = ["the parcel never came", "my card never broke"]
    assert_embeds(folder, [" ".join(pieces)], [sum(unit(states_of(f"topic {piece}")[0]) for piece in pieces)])


def test_the_end_of_a_long_text_counts_for_a_plain_encoder_too(bert):
    one, other = embeddings(choose_encoder(bert[0]), ["the " * 300 + end * 300 for end in ("card ", "came ")])
    assert one @ other < 0.99


def test_a_model_of_format_2_keeps_the_mean_of_the_first_tokens(bert, tmp_path):
    folder, states_of = bert
    table = pd.DataFrame({"text": [*TEXTS, "the " * 254 + "card " * 300]})
    data = lt.load_data(table, text_columns="text", text_backbone=folder)
    declare(folder, "pooling_mode_cls_token")
    lt.pretrain(data, steps=1).save(tmp_path / "model")
    config = json.loads((tmp_path / "model" / "config.json").read_text())
    (folder / "1_Pooling").rename(tmp_path / "aside")  # release 2's digest left out the subfolders
    config["preprocessing"]["features"][0]["revision"] = choose_encoder(folder).revision
    (tmp_path / "aside").rename(folder / "1_Pooling")
    (tmp_path / "model" / "config.json").write_text(json.dumps(config))
    as_format_2(tmp_path / "model", without=("pooling", "long_texts"))
    lt.load_model(tmp_path / "model").save(tmp_path / "again")
    [feature] = lt.load_model(tmp_path / "again").config.preprocessing.features
    expected = [unit(states_of(text).mean(0)) for text in (*TEXTS, "the " * 254)]
    np.testing.assert_allclose(feature.cells(data.items.columns, data.rows), torch.stack(expected), atol=1e-5)


def test_no_pickle_is_opened_and_no_code_is_run(bert):
    folder, _ = bert
    declare(folder, "pooling_mode_cls_token", DENSE)
    torch.save(DENSE, folder / "2_Dense" / "pytorch_model.bin")
    (folder / "2_Dense" / "model.safetensors").unlink()
    with pytest.raises(lt.LatentuneError, match=r"no 2_Dense/model\.safetensors"):
        embeddings(choose_encoder(folder), TEXTS)
    declare(folder, "pooling_mode_cls_token")
    listed = (folder / "modules.json").read_text()
    (folder / "modules.json").write_text(listed.replace("sentence_transformers.models.Pooling", "own.Pooling"))
    (folder / "own.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(lt.LatentuneError, match="no code of its own"):
        embeddings(choose_encoder(folder), TEXTS)


def test_an_encoder_without_its_tokenizer_is_refused(bert):
    for name in ("vocab.txt", "tokenizer.json"):
        (bert[0] / name).unlink()
    with pytest.raises(lt.LatentuneError, match="tokenizer"):
        embeddings(choose_encoder(bert[0]), TEXTS)
