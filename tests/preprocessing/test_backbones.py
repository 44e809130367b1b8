"""Small random networks in local folders stand for models from the hub."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from conftest import same_weights, write_image
from encoders import as_format_2, save_dino
from PIL import Image

import latentune as lt
from latentune.preprocessing import backbones, fit_preprocessing


@pytest.fixture(autouse=True)
def in_full_precision(monkeypatch):
    monkeypatch.setattr(backbones, "has_bf16", lambda _: False)


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    save_dino(tmp_path / "dino")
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
    monkeypatch.setattr(backbones, "_compute", lambda *given: counts.append(len(given[-1])) or compute(*given))
    assert same_weights(lt.pretrain(folder, backbone=backbone, steps=2), model)
    write_image(first, np.eye(8, dtype=np.uint8) * 255)
    assert not np.allclose(features(model, folder)[0], expected, atol=1e-4)
    assert counts == [1]


def test_label_and_classify_through_a_backbone(backbone, cli, saved):
    label = ("label", saved.support, "--labelled-fraction", 0.5, "--steps", 3)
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


LAYER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = LAYER | {"image_size": 8, "patch_size": 4}
BOTH = {"vision_config": VISION, "text_config": LAYER | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}}
PLAIN = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
PATCHES = {"image_processor_type": "Siglip2ImageProcessor", "patch_size": 4, "max_num_patches": 6}


def pooled(network, inputs):
    return network(**inputs).pooler_output.flatten(1)


def of_vision_model(network, inputs):
    return network.vision_model(*inputs.values()).pooler_output


def class_token(network, inputs):
    network.config.mask_ratio = 0.0
    return getattr(network, "vit", network)(**inputs).last_hidden_state[:, 0]


#: The class, its configuration, its processor's, and its right features.
FAMILIES = {
    "beit": ("BeitModel", VISION, PLAIN, pooled),
    "clip": ("CLIPModel", BOTH, PLAIN, of_vision_model),
    "siglip": ("SiglipModel", BOTH, PLAIN, of_vision_model),
    "siglip2": ("Siglip2Model", BOTH | {"vision_config": VISION | {"num_patches": 4}}, PATCHES, of_vision_model),
    "convnext": ("ConvNextModel", {"num_stages": 1, "hidden_sizes": [8], "depths": [1]}, PLAIN, pooled),
    "resnet": ("ResNetModel", {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}, PLAIN, pooled),
    "swin": (
        "SwinModel",
        {"image_size": 8, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2},
        PLAIN,
        pooled,
    ),
    "vit, whose pooler is untrained": ("ViTForImageClassification", VISION, PLAIN, class_token),
    "mae": ("ViTMAEModel", VISION, PLAIN, class_token),
}


def saved_family(family, folder):
    name, settings, processing, _ = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    network = kind(kind.config_class(**settings)).eval()
    for weight in network.parameters():  # a class token may start at zero
        weight.data += 0.1 * torch.randn_like(weight)
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(processing))
    return network


@pytest.fixture
def pictures():
    return [Image.fromarray(each) for each in np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8)]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_own_summary(family, pictures, tmp_path):
    network = saved_family(family, tmp_path)
    inputs = transformers.AutoImageProcessor.from_pretrained(tmp_path)(pictures, return_tensors="pt")
    with torch.no_grad():
        expected = FAMILIES[family][-1](network, inputs)
    model = lt.pretrain(pictures, backbone=tmp_path, steps=1)
    np.testing.assert_allclose(features(model, pictures), expected, atol=1e-4)


def test_timm_pools_its_channels_last_swin(pictures, tmp_path):
    timm = pytest.importorskip("timm")  # it needs torchvision, which the pinned torch cannot take
    sizes = {"img_size": 16, "embed_dim": 8, "depths": (1,), "num_heads": (2,), "window_size": 2}
    network = timm.create_model(
        "swin_tiny_patch4_window7_224", pretrained_cfg_overlay={"input_size": (3, 16, 16)}, **sizes
    ).eval()
    timm.models._hub.save_for_hf(network, tmp_path, safe_serialization=True)
    config = json.loads((tmp_path / "config.json").read_text())
    # timm also writes the number of classes there, which transformers cannot take.
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_args": sizes}))
    uncropped = timm.data.create_transform(**timm.data.resolve_data_config(model=network) | {"crop_pct": 1.0})
    pixels = torch.stack(list(map(uncropped, pictures)))
    with torch.no_grad():
        expected = network.forward_features(pixels).mean((1, 2))
    np.testing.assert_allclose(
        features(lt.pretrain(pictures, backbone=tmp_path, steps=1), pictures), expected, atol=1e-4
    )


def test_a_model_of_format_1_keeps_the_features_that_it_was_trained_on(pictures, tmp_path):
    network = saved_family("beit", tmp_path / "beit")
    lt.pretrain(pictures, backbone=tmp_path / "beit", steps=1).save(tmp_path / "model")
    config = json.loads((tmp_path / "model" / "config.json").read_text()) | {"format_version": 1, "classes": []}
    del config["preprocessing"]["pooling"]
    (tmp_path / "model" / "config.json").write_text(json.dumps(config))
    (tmp_path / "model" / "SHA256SUMS").unlink()
    inputs = transformers.AutoImageProcessor.from_pretrained(tmp_path / "beit")(pictures, return_tensors="pt")
    with torch.no_grad():
        expected = class_token(network, inputs)
    np.testing.assert_allclose(features(lt.load_model(tmp_path / "model"), pictures), expected, atol=1e-4)


def test_bf16_features_are_close(backbone, pictures, monkeypatch):
    exact = features(lt.pretrain(pictures, backbone=backbone, steps=1), pictures)
    monkeypatch.setenv("LATENTUNE_CACHE", str(backbone.parent / "another cache"))
    monkeypatch.setattr(backbones, "has_bf16", lambda _: True)
    quick = features(lt.pretrain(pictures, backbone=backbone, steps=1), pictures)
    assert 1e-5 < abs(quick - exact).max() < 0.05 * exact.std()


CROPS = {
    "after resizing": {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 12}, "crop_size": 8},
    "while resizing": {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 8}, "crop_pct": 0.6},
}


@pytest.mark.parametrize("crop", CROPS)
@pytest.mark.parametrize("shape", [(32, 32), (36, 64), (64, 36), (16, 400)])
def test_every_corner_of_a_picture_counts(backbone, crop, shape):
    (backbone / "preprocessor_config.json").write_text(json.dumps(CROPS[crop]))
    pixels = np.zeros((5, *shape), np.uint8)
    pixels[1, :2, :2] = pixels[2, :2, -2:] = pixels[3, -2:, :2] = pixels[4, -2:, -2:] = 255
    data = lt.load_data(pixels)
    blank, *marked = fit_preprocessing(data, None, backbone).prepare(data, slice(None))
    assert all((each - blank).norm() > 0.01 for each in marked)


def test_a_long_picture_is_the_mean_of_its_tiles(backbone):
    tiles = np.random.default_rng(0).integers(0, 256, (3, 8, 16), np.uint8)
    fitted = fit_preprocessing(lt.load_data(tiles), None, backbone)
    assert abs(fitted.prepare(lt.load_data(np.hstack(tiles)[None]), [0])).max() < 1e-4


def test_arrays_are_read_over_the_models_range(backbone):
    pixels = np.random.default_rng(0).uniform(0, 1000, (4, 8, 8)) * np.array([1, 1, 0.4, 0.4])[:, None, None]
    fitted = fit_preprocessing(lt.load_data(pixels), None, backbone)
    together, apart = fitted.prepare(lt.load_data(pixels), [2, 3]), fitted.prepare(lt.load_data(pixels[2:]), [0, 1])
    torch.testing.assert_close(apart, together)


def test_a_model_of_format_2_keeps_its_crop_and_each_arrays_range(backbone, tmp_path, capfd):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 8, 16, 3), np.uint8)
    capfd.readouterr()
    lt.pretrain(pixels, backbone=backbone, steps=1).save(tmp_path / "model")  # caches the whole pictures' features
    assert "Loading" not in capfd.readouterr().err
    as_format_2(tmp_path / "model", without=("framing", "value_range"))
    lt.load_model(tmp_path / "model").save(tmp_path / "again")
    inputs = transformers.AutoImageProcessor.from_pretrained(backbone)(list(pixels), return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(backbone)(**inputs).pooler_output
    for data in (pixels, pixels * 7.0):
        np.testing.assert_allclose(features(lt.load_model(tmp_path / "again"), data), expected, atol=1e-4)
