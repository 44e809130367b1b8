"""`--classes` and `search --text`. Small random models in folders stand for the defaults."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from conftest import heard
from encoders import save_bert, save_siglip
from PIL import Image

import latentune as lt
from latentune.io.readers.codebooks import read_codebook
from latentune.labelling.names import clustered, phrase_of
from latentune.labelling.spaces import Sample
from latentune.preprocessing import backbones, defaults
from latentune.preprocessing.phrases import matching_for

#: Even a random encoder puts texts that share a word together.
CLASSES = {"c1": "card " * 6, "c2": "parcel " * 6, "c3": "topic " * 6}
TRUTH = np.array(list(CLASSES))[np.arange(90) % 3]
QUICK = {"steps": 2, "latents": 4}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names") / "bert"
    save_bert(folder)
    return str(folder)


@pytest.fixture(scope="module")
def sheet():
    random = np.random.default_rng(0)
    others = random.choice(["the", "never", "came", "my", "broke"], len(TRUTH))
    words = ([*CLASSES[name].split(), other] for name, other in zip(TRUTH, others, strict=True))
    texts = [" ".join(random.permutation(each)) for each in words]
    return pd.DataFrame({"text": texts})


@pytest.fixture(scope="module")
def texts(sheet, bert):
    return lt.load_data(sheet, text_columns=["text"], text_backbone=bert)


@pytest.fixture
def siglip(tmp_path, monkeypatch):
    monkeypatch.setattr(backbones, "has_bf16", lambda _: False)
    monkeypatch.setattr(defaults, "IMAGE_AND_TEXT", defaults.Default(str(tmp_path / "siglip"), "", 1))
    return save_siglip(tmp_path / "siglip")


PIXELS = np.random.default_rng(0).integers(0, 256, (30, 8, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "Label;Description\n007;a spy\n\nlost card;\n", {"007": "a spy", "lost card": ""}),
        ("a.csv", "\ufefflabel\nlost card\nnew pin\n", {"lost card": "", "new pin": ""}),
        ("a.csv", 'lost card\r\n"fees, rates"\r\n', {"lost card": "", "fees, rates": ""}),
        ("a.txt", "fees, rates\nlost, stolen\n\nFees, rates\n", {"fees, rates": "", "lost, stolen": ""}),
    ],
)
def test_a_codebook_as_people_save_it(name, content, expected, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read_codebook(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("code,meaning\na,b\nc,d\n", "none is called 'label'"),
        ("label,description\na,x\na,y\nb,z\n", "describes 'a' twice"),
        ("label,description\na,x\n,y\nb,z\n", "gives no label"),
        ("id,label\n1,a\n2,a\n3,b\n", "give it as --labels"),
        ("label\na\n", "names 1 class"),
        ("", "names 0 classes"),
    ],
)
def test_a_bad_codebook_is_refused(content, cause, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(lt.LatentuneError, match=cause):
        read_codebook(tmp_path / "a.csv")


def test_names_become_words():
    assert [phrase_of(name) for name in ("lost_card", "LostCard", "Lost-Card")] == ["lost card"] * 3
    assert (phrase_of("Q7", "A fee"), phrase_of("fees", "Any charge")) == ("A fee", "fees: Any charge")


@pytest.mark.parametrize("sizes", [(100,) * 5, (300, 100, 50, 30, 20)])
def test_the_unlabelled_items_improve_on_the_nearest_name(sizes):
    random = torch.Generator().manual_seed(0)
    truth = torch.arange(5).repeat_interleave(torch.tensor(sizes))
    centres = torch.randn(5, 40, generator=random)
    items = centres[truth] + 1.5 * torch.randn(len(truth), 40, generator=random)
    names = torch.nn.functional.normalize(centres + 2 * torch.randn(5, 40, generator=random))
    sample = Sample(items)
    nearest = (items @ names.T).argmax(1)
    refined = clustered(items - items.mean(0), names, names @ items.mean(0), sample)[1].argmax(1)
    assert (refined == truth).float().mean() > (nearest == truth).float().mean() + 0.1


def test_pseudo_labels_prove_nothing(texts):
    labeller = lt.Labeller(classes=CLASSES, **QUICK).fit(texts)
    table, summary = labeller.predict(), labeller.summary
    assert len(table) == len(TRUTH) and np.mean(table["label"] == TRUTH) > 0.9
    assert (summary["examples"], summary["held_out"], summary["sure"], summary["estimated_accuracy"]) == (0, 0, 0, None)
    assert table["confidence"].mean() < 0.75
    assert labeller.out_of_fold.empty and labeller.audit().empty


def test_items_of_named_classes_are_not_novel(bert):
    random = np.random.default_rng(0)
    others = (random.choice(["the", "never", "came", "my", "broke"], random.integers(5)) for _ in range(210))
    words = ([*CLASSES[name].split(), *other] for name, other in zip(np.resize(TRUTH, 210), others, strict=True))
    rows = pd.DataFrame({"text": [" ".join(random.permutation(each)) for each in words]})
    data = lt.load_data(rows, text_columns="text", text_backbone=bert)
    assert lt.Labeller(classes=CLASSES, **QUICK).fit(data).summary["novel"] <= 2


@pytest.mark.slow
def test_labels_of_some_classes_do_not_vouch_for_the_others(texts):
    labeller = lt.Labeller(classes=CLASSES, **QUICK).fit(texts)
    labeller.update({at: TRUTH[at].upper() for at in range(45) if TRUTH[at] != "c3"})
    assert labeller.classes == ("C1", "C2", "c3")
    assert np.mean(labeller.assess()["label"].str.lower() == TRUTH) > 0.9
    assert (labeller.summary["sure"], labeller.summary["estimated_accuracy"]) == (0, None)
    labeller.update(dict.fromkeys(range(2, 45, 3), "c3"))
    assert labeller.summary["held_out"] == 45 and labeller.summary["estimated_accuracy"] > 0.8
    heard = []
    with lt.listening(heard.append):
        labeller.update({50: "c33"})
    assert "'c33'" in str(heard) and "c33" in labeller.classes


@pytest.mark.slow
def test_every_verb_starts_from_a_file_of_classes(cli, sheet, bert):
    sheet.to_csv("data.csv", index=False)
    pd.DataFrame(CLASSES.items(), columns=["label", "description"]).to_csv("classes.csv", index=False)
    run = ("data.csv", "--classes", "classes.csv", "--steps", 2, "--text-column", "text", "--text-backbone", bert)
    cli("label", *run, "--full", "-o", "full.xlsx", "--save-model", "model", "--report", "report.html")
    assert np.mean(pd.read_excel("full.xlsx", engine="calamine")["latentune_label"] == TRUTH) > 0.9
    assert "No pseudo-label was used" in Path("report.html").read_text("utf-8")
    assert not lt.load_model("model").predictor.holds_examples
    later = cli("classify", "data.csv", "-m", "model", "--full", "--json")
    assert later["sure"] == 0 and np.mean([row["latentune_label"] for row in later["rows"]] == TRUTH) > 0.9
    assert lt.Labeller.load("model").fit(sheet).classes == tuple(CLASSES)

    cli("suggest", *run, "--check", "--count", 50, "-o", "check.csv")
    drawn = pd.read_csv("check.csv")
    drawn.assign(label=np.char.upper(TRUTH[drawn["id"]])).to_csv("check.csv", index=False)
    check = cli("label", *run, "--checked", "check.csv", "--json")["check"]
    assert check["right"] == (drawn["guess"] == TRUTH[drawn["id"]]).sum()
    cli("shares", *run, "--checked", "check.csv", "-o", "shares.csv")
    shares = pd.read_csv("shares.csv")
    assert list(shares["label"]) == list(CLASSES) and np.allclose(shares["share"], 1 / 3, atol=0.05)

    pd.DataFrame({"id": range(90), "label": ["c2", *TRUTH[1:]]}).to_csv("labels.csv", index=False)
    assert cli("audit", *run, "--labels", "labels.csv", "--top", 1).splitlines()[1].startswith("0,c2,c1")
    assert "classes.csv" in cli("label", *run, "-o", "classes.csv", "--force", status=2)


def test_names_that_cannot_be_compared_are_refused(sheet):
    numbers = np.random.default_rng(0).normal(size=(20, 3))
    cases = [
        (numbers, None, "neither texts nor"),
        (pd.DataFrame(numbers).add_prefix("x"), None, "--text-column"),
        (lt.load_data(sheet, text_columns=["text"]), "none", "n-grams"),
        (PIXELS, "none", "--backbone none rules out"),
        (PIXELS, None, "needs the network"),
    ]
    for data, backbone, cause in cases:
        with pytest.raises(lt.LatentuneError, match=cause):
            lt.label(data, classes=["cat", "dog"], backbone=backbone)


def test_a_loaded_labeller_goes_on_without_downloads(siglip):
    images = lt.load_data(PIXELS, labels=["card", "parcel", *[""] * 28])
    model = lt.Labeller(classes=["card", "parcel"], backbone="none", **QUICK).fit(images).in_use
    refitted, said = heard(lt.Labeller.load(model).fit, images)
    assert refitted.summary["encoders"] == ["own"] and "--backbone none rules out" in said


@pytest.mark.slow
def test_images_by_their_names_are_saved_and_classified(siglip, tmp_path):
    result = lt.label(PIXELS, classes=["card", "parcel"], keep_model=True, keep_examples=True, **QUICK)
    assert set(result.table["label"]) == {"card", "parcel"} and "siglip" in result.summary["encoders"]
    result.model.save(tmp_path / "model")
    assert list(lt.classify(tmp_path / "model", PIXELS)["label"]) == list(result.table["label"])
    result.labeller.save(tmp_path / "student", keep_examples=False)
    assert np.mean(lt.classify(tmp_path / "student", PIXELS)["label"] == result.table["label"]) > 0.9


def test_a_search_among_images_gives_siglips_own_cosines(siglip, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "siglip")
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path / "siglip")
    tokens = tokenizer(["this is a photo of card."], padding="max_length", max_length=12, return_tensors="pt")
    with torch.no_grad():
        own = siglip(tokens["input_ids"], **processor(list(map(Image.fromarray, PIXELS)), return_tensors="pt"))
    found = lt.search(data=PIXELS, text="Card")
    expected = (own.image_embeds @ own.text_embeds[0]).numpy()
    np.testing.assert_allclose(found["score"], expected[found["id"].astype(int)], atol=1e-4)
    assert found["score"].is_monotonic_decreasing


def test_a_search_by_a_phrase_takes_a_backbone(cli, siglip, bert, texts, tmp_path, monkeypatch):
    expected = lt.search(data=PIXELS, text="card")
    monkeypatch.setattr(defaults, "IMAGE_AND_TEXT", defaults.Default("owner/siglip", "", 1))
    np.save("pixels.npy", PIXELS)
    search = ("search", "pixels.npy", "--text", "card", "--backbone")
    assert [row["id"] for row in cli(*search, tmp_path / "siglip", "--json")["rows"]] == expected["id"].tolist()
    assert "--backbone none rules out" in cli(*search, "none", status=2)
    assert "is not a SigLIP model" in cli(*search, bert, status=2)
    with pytest.raises(lt.LatentuneError, match="give --text-backbone"):
        lt.search(data=texts, text="card", backbone=bert)


def test_offline_a_phrase_asks_for_the_model_that_it_needs():
    own = backbones.BackbonePreprocessing(name="owner/dino", revision="0" * 40, centre=(0,), scale=(1,))
    with pytest.raises(lt.LatentuneError, match=r"takes google/siglip2.* needs the network"):
        matching_for(lt.load_data(PIXELS), own)


def test_a_search_among_texts_needs_no_model(cli, sheet, bert):
    sheet.assign(text=["", *sheet["text"][1:]], size=np.arange(90) % 7).to_csv("data.csv", index=False)
    search = ("search", "data.csv", "--text-column", "text", "--text-backbone", bert)
    rows = cli(*search, "--text", sheet["text"][4], "--json")["rows"]
    assert (rows[0]["id"], rows[-1]["id"]) == ("4", "0") and rows[0]["score"] == pytest.approx(1, abs=1e-4)
    assert "either with --like" in cli(*search, status=2)
    assert "needs a model" in cli(*search, "--like", 3, status=2)


def test_several_codes_from_a_codebook_alone_and_from_their_own_names(texts):
    alone = lt.Labeller(target="multilabel", classes=CLASSES, **QUICK).fit(texts)
    assert np.mean(alone.predict()["label"] == TRUTH) > 0.9
    assert (alone.summary["sure"], alone.summary["micro_f1"]) == (0, None)
    labels = ["card", "parcel", "card;topic"] + [""] * 87
    assert lt.Labeller(**QUICK).fit(texts.with_labels(labels)).summary["by_names"]
