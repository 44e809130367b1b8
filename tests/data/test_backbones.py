"""A small random DINOv2 in a local folder stands for a model from the hub."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from conftest import same_weights, write_image
from PIL import Image

import latentune as lt
from latentune.data.preprocessing import backbones


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 8, "patch_size": 4}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path / "dino")
    processing = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 8}, "crop_size": 8}
    (tmp_path / "dino" / "preprocessor_config.json").write_text(json.dumps(processing))
    return tmp_path / "dino"


def features(model, data):
    return model.config.preprocessing.restore(model.config.preprocessing.prepare(lt.load_data(data), slice(None)))


def test_features_are_the_backbones_and_are_computed_once(backbone, saved, tmp_path, monkeypatch):
    folder = shutil.copytree(saved.queries, tmp_path / "images")
    model, first = lt.pretrain(folder, backbone=backbone, steps=2), min(folder.iterdir())
    pixels = transformers.AutoImageProcessor.from_pretrained(backbone)(
        Image.open(first).convert("RGB"), return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(backbone)(**pixels).pooler_output[0]
    np.testing.assert_allclose(features(model, folder)[0], expected, atol=1e-4)

    compute, counts = backbones._compute, []
    monkeypatch.setattr(backbones, "_compute", lambda *given: counts.append(len(given[2])) or compute(*given))
    assert same_weights(lt.pretrain(folder, backbone=backbone, steps=2), model)
    write_image(first, np.eye(8, dtype=np.uint8) * 255)
    assert not np.allclose(features(model, folder)[0], expected, atol=1e-4)
    assert counts == [1]


def test_label_and_classify_through_a_backbone(backbone, cli, saved):
    label = ("label", saved.support, "--labelled-fraction", 0.5, "--steps", 3, "--augment", "photos")
    cli(*label, "--backbone", backbone, "-o", "labels.csv", "--save-model", "model")
    assert cli("classify", saved.queries, "-m", "model", "--json")["items"] == 60
    (backbone / "config.json").write_text((backbone / "config.json").read_text() + " ")
    backbones._load.cache_clear()
    assert "has changed" in cli("classify", "digits", "-m", "model", status=2)


def test_mistakes(backbone, blobs, digits):
    with pytest.raises(lt.LatentuneError, match="takes grey or colour images"):
        lt.pretrain(blobs, backbone=backbone)
    (backbone / "model.safetensors").rename(backbone / "pytorch_model.bin")
    with pytest.raises(lt.LatentuneError, match="with safetensors weights"):
        lt.pretrain(digits, backbone=backbone)
