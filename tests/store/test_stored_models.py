"""Models and posteriors that a release stored still open, and give what they gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from torch import nn

import latentune as lt
from latentune.store.contents import FORMAT_VERSION

KINDS = [
    *("vae", "gcn", "lrn", "protonet", "matching", "relation", "pairs", "decorrelated", "conv64"),
    *("vector", "table", "backbone", "torch", "pythae", "diffusers"),
]
OF_FORMAT_3 = ["student", "number-labeller", "number-student", "codes-labeller"]
LABELLERS = ["table-labeller", "image-labeller", *OF_FORMAT_3]
FIRST_FORMATS = dict.fromkeys(KINDS, 1) | dict.fromkeys(["kinds", "statistician", "adapter", *LABELLERS], 2)
FIRST_FORMATS |= dict.fromkeys([*OF_FORMAT_3, "groups"], 3)


def from_pythae():
    from pythae.models import VAE, VAEConfig

    return VAE(VAEConfig(input_dim=(1, 8, 8), latent_dim=4))


OWN_NETWORKS = {
    "torch": lambda: (nn.Sequential(nn.Flatten(), nn.Linear(64, 8)), nn.Linear(4, 64)),
    "pythae": from_pythae,
}


def input_of(root, kind):
    """A backbone would have to be downloaded, so that model only decodes."""
    tables = dict.fromkeys(("table", "table-labeller", "kinds", *OF_FORMAT_3), "table.csv")
    name = {"vector": "rows.npy", "backbone": None, **tables}.get(kind, "images.npz")
    return name and root / name


def outputs_of(model, data):
    outputs = {}
    if model.config.decoder_trained:
        made = lt.generate(model, kind="traversals", count=1)
        made = made.select_dtypes("number").to_numpy() if isinstance(made, pd.DataFrame) else made
        outputs["traversal"] = made.ravel()[:: made.size // 500 + 1]
    if data:
        posteriors = model.embed(data)  # given the items, a search may train an adapter, which no two machines do alike
        outputs["scores"] = lt.search(model, posteriors, ["0", "4"]).sort_values("id")["score"].to_numpy()
    if model.describe()["classes"]:
        outputs["confidence"] = lt.classify(model, data)["confidence"].to_numpy()
    elif model.describe().get("target") == "number":
        outputs["numbers"] = lt.Labeller.load(model).predict_proba(data).to_numpy()
    return outputs


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1), ids="format {}".format)
def root(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(f"format-{request.param}-")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / f"format-{request.param}.zip", root)
    return root


@pytest.mark.parametrize("kind", FIRST_FORMATS)
def test_a_stored_model_opens_whole(root, kind, tmp_path):
    if int(root.name.split("-")[1]) < FIRST_FORMATS[kind]:
        pytest.skip("that format has no such model")
    networks = OWN_NETWORKS.get(kind, lambda: None)
    model, data = lt.load_model(root / kind, networks()), input_of(root, kind)
    stored = json.loads((root / kind / "config.json").read_bytes())
    if (root / kind / "predictor.json").exists():
        predictor = json.loads((root / kind / "predictor.json").read_bytes())
        stored |= {"classes": predictor["target"]["classes"], "labeller": predictor["record"]}
    assert model.describe()["class_names"] == stored.get("classes", [])
    assert [step.model_dump() for step in model.config.history] == stored["history"]
    if kind in LABELLERS:
        assert lt.Labeller.load(model).summary.items() >= stored["labeller"]["summary"].items()
        assert model.describe()["holds_examples"] == ("student" not in kind)
    model.save(tmp_path / "again")
    model = lt.load_model(tmp_path / "again", networks())  # what is migrated survives being saved
    outputs = outputs_of(model, data)
    with np.load(root / f"{kind}.outputs.npz") as expected:
        assert set(expected) == set(outputs)
        for name, then in expected.items():
            assert np.ptp(then) > 0
            rounding = 2e-7  # which differs between processors
            np.testing.assert_allclose(
                outputs[name], then, rtol=1e-3, atol=0.02 * np.ptp(then) + rounding, err_msg=name
            )
    if data:
        then, now = lt.Embedding.load(root / f"{kind}.posteriors.npz"), model.embed(data)
        assert then.fingerprint == now.fingerprint
        np.testing.assert_allclose(now.decoder_means(), then.decoder_means(), rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(now.variance, then.variance, rtol=1e-3)
        assert len(lt.search(model, root / f"{kind}.posteriors.npz", "0")) == len(then) - 1
