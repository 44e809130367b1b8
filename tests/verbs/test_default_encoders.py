"""What reads the items when the user names nothing. Small random models in folders stand for the defaults."""

import itertools
import sys
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from conftest import heard, write_image
from encoders import save_bert, save_dino
from PIL import ImageFile

import latentune as lt
from latentune.features import FEATURISERS, LEARNED, STATISTICS
from latentune.labelling import encoders
from latentune.preprocessing import backbones, defaults, fit_preprocessing
from latentune.preprocessing.languages import are_plainly_english, in_other_languages
from latentune.ui.report.methods import methods_of
from latentune.vae.hints import is_same_place

TRUTH = np.arange(36) % 3


def as_default(monkeypatch, which, folder):
    monkeypatch.setattr(defaults, which, defaults.Default(str(folder), "", 1))


@pytest.fixture
def dino(tmp_path, monkeypatch):
    save_dino(tmp_path / "dino")
    as_default(monkeypatch, "VISION", tmp_path / "dino")
    monkeypatch.setattr(defaults, "MEGABYTES", {"dino": 1})
    return tmp_path / "dino"


def images(side, channels, labelled=12):
    """Each class has a coarse pattern of its own, under stripes that differ from one image to the next."""
    random = np.random.default_rng(0)
    patterns = random.uniform(0, 160, (3, 8, 8, channels)).repeat(side // 8, 1).repeat(side // 8, 2)
    pixels = patterns[TRUTH] + random.uniform(0, 90, (len(TRUTH), side, 1, channels))
    return lt.load_data(pixels.astype(np.uint8), labels=np.where(np.arange(len(TRUTH)) < labelled, TRUTH, -1))


def chosen(data, **network):
    found = encoders.choose_encoders(data, None, None, encoders.Network(**network), encoders.Training())
    return "both" if found.added else "pretrained" if found.network.named_backbone else "own"


@pytest.mark.parametrize(
    ("side", "channels", "network", "expected"),
    [
        (16, 3, {}, "own"),
        (72, 5, {}, "own"),
        (32, 3, {}, "both"),
        (72, 1, {"backbone": "auto"}, "both"),
        (72, 3, {}, "pretrained"),
        (72, 3, {"size": 16}, "both"),
        (72, 3, {"backbone": "none"}, "own"),
    ],
)
def test_the_items_decide(dino, side, channels, network, expected):
    assert chosen(images(side, channels, labelled=0), **network) == expected


def test_photographs_that_colour_tells_apart_as_well_get_both(dino, monkeypatch):
    tinted = np.full((len(TRUTH), 72, 72, 3), 90) + 60 * np.eye(3)[TRUTH][:, None, None]
    tinted += np.random.default_rng(0).normal(0, 5, tinted.shape)
    monkeypatch.setattr(backbones, "_forward", lambda _, batch: torch.randn(len(batch), 4))
    assert chosen(lt.load_data(tinted.astype(np.uint8), labels=TRUTH)) == "both"


def test_misorderings_against_a_loop():
    random = np.random.default_rng(0)
    vectors, labels, replicates = random.normal(size=(14, 3)), random.integers(3, size=14), random.integers(9, size=14)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    expected = sum(
        labels[a] == labels[b] != labels[c] and replicates[a] != replicates[b] and distances[a, c] < distances[a, b]
        for a, b, c in itertools.product(range(14), repeat=3)
    )
    assert encoders.misorderings(*map(torch.tensor, (vectors, labels, replicates))) == expected > 0


@pytest.mark.parametrize(("missing", "lack"), [(None, "the network"), ("transformers", "'backbones' extra")])
def test_without_the_default_it_says_what_would_do_better(missing, lack, monkeypatch):
    if missing:
        monkeypatch.setitem(sys.modules, missing, None)
    found = encoders.choose_encoders(images(72, 3), None, None, encoders.Network(), encoders.Training())
    assert not found.added and not found.network.backbone
    assert "facebook/dinov2-small (88 MB)" in found.advice[0] and lack in found.advice[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training did not learn")
def test_a_labeller_of_both_is_saved_moved_continued_and_exported(dino, tmp_path, monkeypatch):
    few = {name: FEATURISERS[name] for name in (LEARNED, STATISTICS)}  # the rest are slow to export
    monkeypatch.setattr("latentune.labelling.feature_index.FEATURISERS", few)
    data = images(32, 1, labelled=3)
    result = lt.label(data, steps=2)
    assert result.summary["encoders"] == ["own", "dino"] and "dino (1 MB, downloaded once)" in str(result)
    result.labeller.save(tmp_path / "model")
    assert "../dino" in (tmp_path / "model" / "README.md").read_text()
    assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / "model").glob("*.json"))
    moved = tmp_path / "moved"
    moved.mkdir()
    for name in ("model", "dino"):
        (tmp_path / name).rename(moved / name)
    model = lt.load_model(moved / "model")
    later = lt.classify(model, data)
    assert (later["label"].astype(int) == TRUTH).all()
    assert lt.Labeller.load(model).fit(data).summary["encoders"] == ["own", "dino"]
    assert lt.Labeller(model, backbone="none").fit(data).summary["encoders"] == ["own"]

    lt.export(model, tmp_path / "model.onnx")
    reader = model.predictor.featurisers["pretrained features"].preprocessing
    inputs = {"x": data.read(slice(None), (32, 32, 1)).transpose(0, 3, 1, 2) / 255}
    inputs["pretrained_features"] = reader.restore(reader.prepare(data, slice(None)))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (probabilities,) = session.run(["probabilities"], {name: x.astype(np.float32) for name, x in inputs.items()})
    np.testing.assert_allclose(probabilities.max(1), later["confidence"], atol=1e-3)


@pytest.mark.filterwarnings("ignore:Training did not learn")
def test_a_labeller_of_both_says_what_each_verb_reads(dino, monkeypatch):
    few = {name: FEATURISERS[name] for name in (LEARNED, STATISTICS)}
    monkeypatch.setattr("latentune.labelling.feature_index.FEATURISERS", few)
    data = images(32, 1, labelled=3)
    model = lt.Labeller(steps=1, size=8).fit(data).in_use
    assert "the embeddings of dino; and on features of a variational autoencoder" in methods_of(model, False)
    with pytest.raises(lt.LatentuneError, match="Leave out --backbone none"):
        lt.shares(data, model, backbone="none")
    for verb in (partial(lt.search, like="0"), lt.axes, lt.decorrelate):
        assert f"--backbone {dino} --objective views" in heard(verb, model, data)[1]
    advised = lt.pretrain(data, backbone=dino, objective="views", steps=1)
    assert "Only the labeller's" not in heard(lt.search, advised, data, "0")[1]


@pytest.mark.slow
def test_a_labeller_of_photographs_is_an_adapter_that_the_other_verbs_take(dino):
    data, whole = images(72, 3, labelled=3), images(72, 3, labelled=36)
    result = lt.label(data, keep_model=True, steps=20)
    assert result.summary["encoders"] == ["dino"] and result.model.describe()["base"] == str(dino)
    assert (TRUTH[lt.search(result.model, data, ["0"], top=5)["id"].astype(int)] == 0).all()
    tuned = lt.decorrelate(lt.finetune(result.model, whole, steps=5), whole)
    assert tuned.describe()["decorrelated"] and len(lt.axes(tuned, whole))


def test_a_file_is_decoded_for_a_backbone_only_once(dino, tmp_path, monkeypatch):
    for number, pixels in enumerate(images(16, 3).read(slice(3), (16, 16, 3))):
        write_image(tmp_path / "images" / f"{number}.png", pixels)
    data = lt.load_data(tmp_path / "images")
    fitted = fit_preprocessing(data, None, dino)
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    assert fitted.prepare(data, slice(None)).mean().abs() < 1e-4


ENGLISH = ["The parcel never came", "my card broke after 2 weeks", "Where is Anna Kowalski's order?", "THANK YOU", "42"]
OTHERS = [
    "Das Paket ist nie angekommen",
    "Je n'ai pas reçu ma carte",
    "我的卡坏了",
    "لم تصل بطاقتي",
    "Kadi yangu haijafika bado",
]


@pytest.mark.parametrize("other", OTHERS)
def test_other_languages_are_told_from_english(other):
    assert are_plainly_english(ENGLISH) and not are_plainly_english([*ENGLISH * 3, other])
    assert in_other_languages([*ENGLISH, "Ngozi Okonjo", other]) == [other]


@pytest.fixture
def text_encoders(tmp_path, monkeypatch):
    for which in ("ENGLISH", "MULTILINGUAL"):
        save_bert(tmp_path / which)
        as_default(monkeypatch, which, tmp_path / which)


def sheet(texts):
    return lt.load_data(pd.DataFrame({"text": texts}), text_columns="text")


def test_the_language_chooses_the_text_encoder(text_encoders, tmp_path):
    english, mixed = (fit_preprocessing(sheet(texts), None) for texts in (ENGLISH, ENGLISH + OTHERS[:1]))
    assert english.features[0].encoder == str(tmp_path / "ENGLISH")
    assert mixed.features[0].encoder == str(tmp_path / "MULTILINGUAL")
    assert english.differences(sheet(ENGLISH)) == mixed.differences(sheet(OTHERS)) == []
    (named,) = english.differences(sheet(ENGLISH + OTHERS[:2]))
    assert "2 texts that may not be English" in named and OTHERS[0] in named


def test_labels_that_follow_the_languages_are_read_by_the_encoder_that_keeps_those_apart(text_encoders):
    data = sheet([f"{text} {number}" for text in (ENGLISH[0], *OTHERS[:2]) for number in range(4)])
    by_language, by_topic = (data.with_labels(list(labels)) for labels in ("aaaabbbbcccc", "abcabcabcabc"))
    assert "ENGLISH" in lt.Labeller(steps=1).fit(by_language).summary["encoders"]
    assert "MULTILINGUAL" in lt.Labeller(steps=1).fit(by_topic).summary["encoders"]


def test_an_encoder_that_is_named_with_its_revision_is_the_stored_one():
    assert is_same_place("owner/name@v2", "owner/name") and not is_same_place("owner/other@v2", "owner/name")


def test_a_search_by_a_phrase_mentions_other_languages(text_encoders):
    model = lt.pretrain(sheet(ENGLISH), steps=1)
    assert "may not be English" not in heard(lt.search, model, sheet(ENGLISH), text=ENGLISH[0])[1]
    assert f"'{OTHERS[0]}' may not be English" in heard(lt.search, model, sheet(ENGLISH), text=OTHERS[0])[1]
    assert "5 texts that may not be English" in heard(lt.search, model, sheet(OTHERS), text=ENGLISH[0])[1]


def test_none_reads_text_by_ngrams_and_refuses_a_model_that_needs_more(text_encoders):
    data = sheet(ENGLISH)
    assert "by ngrams" in heard(lt.search, data=data, text="parcel", backbone="none")[1]
    assert lt.Labeller(backbone="none", steps=1).fit(data).summary["encoders"] == ["own"]
    with pytest.raises(lt.LatentuneError, match="fixes --backbone"):
        lt.Labeller(lt.pretrain(data, steps=1), backbone="none")
    with pytest.raises(lt.LatentuneError, match="auto is for labelling"):
        lt.pretrain(data, backbone="auto")
