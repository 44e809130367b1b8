"""A numpy integer serves wherever a Python one does."""

import json

import numpy as np
import pytest
import torch
from conftest import same_weights, slow_except

import latentune as lt

ROWS = np.random.default_rng(0).normal(size=(300, 4))
GRID = np.indices((4, 4, 4)).reshape(3, -1).T


@pytest.fixture(scope="module")
def data():
    return lt.load_data(ROWS, labels=np.where(np.arange(300) < 12, np.arange(300) % 3, -1))


@pytest.fixture(scope="module")
def model(data):
    return lt.pretrain(data, latents=3, steps=2)


def grid():
    np.savez("grid.npz", x=GRID * 1.0, factors=GRID)
    return "grid.npz"


def labelled(n, data, model):
    result = lt.label(data, latents=n(3), steps=n(2), seed=n(200), keep_model=True, keep_examples=True)
    result.report().save("report.html", force=True)
    return result.model


#: Each takes the type of its whole numbers, and gives a model or what JSON can hold.
CALLS = {
    "load_data": lambda n, data, model: lt.load_data(data, labelled_fraction=0.5, seed=n(3)).labels.tolist(),
    "pretrain": lambda n, data, model: lt.pretrain(
        ROWS.reshape(-1, 2, 2), latents=n(2), size=n(8), steps=n(2), batch_size=n(200), seed=n(3)
    ),
    "finetune": lambda n, data, model: lt.finetune(
        model, data, method="lrn", ways=n(2), views=n(1), monte_carlo=n(2), C=n(5), steps=n(2), seed=n(3)
    ),
    "disentangle": lambda n, data, model: lt.disentangle(
        None, data, sequence=True, gap=n(2), tries=n(2), strength=[n(1)], latents=n(2), steps=n(2), seed=n(255)
    ),
    "decorrelate": lambda n, data, model: lt.decorrelate(
        lt.pretrain(grid(), latents=3, steps=1), "grid.npz", rotate="pairs", changed=n(1), seed=n(3)
    ),
    "changes": lambda n, data, model: lt.changes(model, data, sequence=True, gap=n(255), seed=n(3)).shape,
    "search": lambda n, data, model: lt.search(model, data, like=[n(3)], top=n(2))["id"].tolist(),
    "generate": lambda n, data, model: lt.generate(model, count=n(255), seed=n(3)).tolist(),
    "edits": lambda n, data, model: lt.generate(model, data, kind="edits", items=n(1), shifts={n(0): 1}).tolist(),
    "name_axes": lambda n, data, model: lt.name_axes(model, {n(1): "width"}),
    "evaluate": lambda n, data, model: lt.evaluate(model, data, ways=n(2), shots=n(1), episodes=n(250), seed=n(3)),
    "adapt": lambda n, data, model: lt.adapt(NETWORKS, input_shape=(n(4),)),
    "suggest": lambda n, data, model: lt.suggest(data, model, augment="none", count=n(130), seed=n(3))["id"].tolist(),
    "audit": lambda n, data, model: lt.audit(data, model, augment="none", top=n(2), seed=n(3))["id"].tolist(),
    "select_to_label": lambda n, data, model: lt.select_to_label(ROWS, n(130), seed=n(3)).tolist(),
    "transformer": lambda n, data, model: (
        lt.LatentTransformer(latents=n(2), steps=n(2), random_state=n(3)).fit(ROWS).model_
    ),
    "label": labelled,
}
NETWORKS = (torch.nn.Linear(4, 4), torch.nn.Linear(2, 4))


@pytest.mark.parametrize("name", slow_except(["pretrain", "evaluate", "transformer", "audit"], CALLS))
def test_the_result_is_the_same_and_can_be_saved(name, data, model, tmp_path, monkeypatch):
    """With the narrowest type, which also overflows."""
    monkeypatch.chdir(tmp_path)
    given, expected = (CALLS[name](kind, data, model) for kind in (np.uint8, int))
    if isinstance(expected, lt.Model):
        given.save("model")
        assert same_weights(given, expected)
        assert json.dumps(given.describe())
    else:
        assert json.dumps(given) == json.dumps(expected)
