import shutil

import numpy as np
import pytest
import torch
from conftest import same_weights
from diffusers import AutoencoderKL
from huggingface_hub import constants
from torch import nn

import latentune as lt
from latentune.vae import adapter as freezing
from latentune.vae import pretraining
from latentune.vae.frozen import FrozenBase
from latentune.vae.networks.architectures import Components
from latentune.vae.seen_labels import were_seen

COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(pretraining, "USUAL_CONTRASTIVE_STEPS", 30)


def autoencoder(seed=0):
    torch.manual_seed(seed)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    return AutoencoderKL(1, 1, block_out_channels=(8, 16), norm_num_groups=2, sample_size=8, **blocks)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Offline, with someone/vae in the cache."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub" / "models--someone--vae"
    autoencoder().save_pretrained(repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    return repository


def test_an_adapter_refers_to_one_commit_of_its_base(cli, saved, hub, tmp_path):
    cli("finetune", saved.support, "-m", "someone/vae", "--freeze", "--steps", 40, "-o", "tuned")
    assert cli("info", "tuned", "--json")["base"] == f"someone/vae@{COMMIT}"
    assert {path.name for path in (tmp_path / "tuned").iterdir()} == {
        "config.json",
        "model.safetensors",
        "README.md",
        "predictor.json",
        "predictor.safetensors",
        "SHA256SUMS",
    }
    guessed = lt.classify("tuned", saved.queries)
    assert np.mean(guessed["label"] == guessed["id"].str[0]) > 0.5

    autoencoder(seed=1).save_pretrained(hub / "snapshots" / COMMIT[::-1])
    (hub / "refs" / "main").write_text(COMMIT[::-1])
    assert lt.classify("tuned", saved.queries).equals(guessed)


def test_a_pipelines_autoencoder_and_our_own_models_are_fetched_too(hub, base, blobs):
    def published(name):
        repository = shutil.copytree(hub / "refs", hub.with_name(f"models--someone--{name}") / "refs").parent
        return repository / "snapshots" / COMMIT

    pipeline = published("pipeline")
    autoencoder().save_pretrained(pipeline / "vae")
    (pipeline / "config.json").write_text('{"_class_name": "Pipeline"}')
    assert same_weights(lt.load_model("someone/pipeline"), lt.load_model("someone/vae"))
    folder = published("ours")
    folder.parent.mkdir()
    base.save(folder)
    assert same_weights(lt.load_model("someone/ours"), base)


def test_names_that_cannot_be_fetched(cli, hub, tmp_path):
    assert "cannot be reached, and it is not in the cache" in cli("embed", "digits", "-m", "someone/other", status=2)
    (tmp_path / "runs").mkdir()
    assert "Hub" not in cli("embed", "digits", "-m", "runs/mistyped", status=2)


def test_items_are_encoded_once_and_the_base_is_untouched(saved, base, few, monkeypatch, tmp_path):
    first = lt.finetune(saved.base, few, freeze=True, steps=3, latents=7)
    monkeypatch.setattr(FrozenBase, "_compute", lambda *_: pytest.fail("encoded again"))
    assert same_weights(lt.finetune(saved.base, few, freeze=True, steps=3, latents=7), first)
    assert first.embed(few).mean.shape == (len(few), 7)
    assert same_weights(first.base.model, base)


def test_a_base_that_is_gone_or_changed_is_named(saved, tuned, tmp_path):
    folder = shutil.copytree(saved.base, tmp_path / "borrowed")
    lt.finetune(folder, saved.support, freeze=True, steps=1).save(tmp_path / "adapter")
    tuned.save(folder, force=True)
    with pytest.raises(lt.LatentuneError, match="borrowed, which has changed"):
        lt.load_model(tmp_path / "adapter")
    shutil.rmtree(folder)
    with pytest.raises(lt.LatentuneError, match="borrowed, which is gone"):
        lt.load_model(tmp_path / "adapter")


def test_a_base_with_no_place_is_saved_within(blobs, tmp_path):
    def networks():
        return nn.Linear(10, 8), nn.Linear(4, 10)

    tuned = lt.finetune(lt.adapt(networks(), input_shape=(10,)), blobs, freeze=True, steps=2)
    tuned.save(tmp_path / "adapter")
    tuned.save(tmp_path / "adapter", force=True)
    assert lt.classify(lt.load_model(tmp_path / "adapter", networks()), blobs).equals(lt.classify(tuned, blobs))


def test_force_spares_a_model_that_only_has_the_bases_name(base, tmp_path):
    base.save(tmp_path / "model")
    base.save(tmp_path / "model" / "base")
    with pytest.raises(lt.LatentuneError, match="not a latentune model's"):
        base.save(tmp_path / "model", force=True)


def test_label_and_search_adapt_a_borrowed_model_by_themselves(cli, saved, hub, monkeypatch):
    monkeypatch.setattr(freezing, "MOST_SPATIAL_LATENTS", 50)
    cli("label", saved.support, "-m", "someone/vae", "--labelled-fraction", 0.5, "--save-model", "labeller")
    assert cli("info", "labeller", "--json")["base"] == f"someone/vae@{COMMIT}"
    cli("report", saved.support, "-m", "labeller")
    notices = []
    with lt.listening(notices.append):
        found = lt.search("someone/vae", saved.queries, saved.support / "0", top=5)
    assert any("adapter" in str(each) for each in notices)
    assert np.mean(found["id"].str[0] == "0") > 0.5


def test_mistakes(saved):
    with pytest.raises(lt.LatentuneError, match="--freeze adapts a trained model"):
        lt.finetune(None, saved.support, freeze=True, method="protonet")
    with pytest.raises(lt.LatentuneError, match="fixes --size"):
        lt.finetune(saved.base, saved.support, freeze=True, size=16)


def test_an_adapter_knows_the_labels_that_its_base_were_seen(tuned, few):
    others = few.with_labels(np.where(np.isin(np.arange(len(few)), np.flatnonzero(few.labels < 0)[:4]), "x", ""))
    others = others.with_labels(np.where(np.arange(len(few)) == others.labelled[0], "y", others.label_names))
    adapter = lt.finetune(tuned, others, freeze=True, steps=2)
    assert were_seen(adapter, few.subset(few.labelled)).all()


def test_an_adapter_moves_with_its_base_and_never_replaces_it(cli, saved, tmp_path):
    autoencoder().save_pretrained("borrowed")
    (tmp_path / "old").mkdir()
    lt.load_model("borrowed").save("old/base")
    cli("finetune", saved.support, "-m", "old/base", "--freeze", "--steps", 2, "-o", "old/adapter")
    again = ("finetune", saved.support, "-m", "old/adapter", "--steps", 2, "--force")
    assert "this adapter's base" in cli(*again, "-o", "old/base", status=2)
    before = lt.classify("old/adapter", saved.queries)
    shutil.move("old", "new")
    assert lt.classify("new/adapter", saved.queries).equals(before)
    moved = ("finetune", saved.support, "-m", "new/adapter", "--steps", 2, "--force")
    assert "this adapter's base" in cli(*moved, "-o", "new/base", status=2)
    shutil.rmtree("new/base")
    shutil.move("new/adapter", "new/base")
    assert "which is gone" in cli("classify", saved.queries, "-m", "new/base", status=2)


def test_components_keep_a_class_that_a_loud_feature_would_drown():
    random = torch.Generator().manual_seed(0)
    classes = torch.arange(200) % 2
    loud, others = torch.randn(200, 1, generator=random), torch.randn(200, 40, generator=random)
    features = torch.cat([8 * loud, 4 * classes[:, None], 0.1 * others], 1)
    components = Components(42, 8)
    components.fit(features)

    def agreement(points):
        return (classes[torch.cdist(points, points).topk(40, largest=False).indices] == classes[:, None]).float().mean()

    assert agreement(features) < 0.85 < 0.9 < agreement(components(features))


@pytest.mark.parametrize("features", [torch.ones(5, 4), torch.eye(4)[:2], torch.ones(1, 4)])
def test_components_of_too_few_or_equal_items_are_finite(features):
    components = Components(4, 8)
    components.fit(features)
    assert components(torch.rand(3, 4)).isfinite().all()
