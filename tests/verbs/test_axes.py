"""Axes that a person can read, name and move along."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import latentune as lt

SIDE = 16
PIXELS = torch.arange(SIDE).float()


class FindsTheSpot(nn.Module):
    """Axis 0 is minus the spot's x, axis 1 is unused, and axis 2 is its y."""

    def forward(self, images):
        ink = images[:, 0] / (images.sum((1, 2, 3))[:, None, None] + 1e-6)
        x, y = ink.sum(1) @ PIXELS, ink.sum(2) @ PIXELS
        return torch.stack([-x, 0 * x, y], 1), torch.tensor([-4.0, 0, -2]).expand(len(x), 3)


class DrawsTheSpot(nn.Module):
    def forward(self, z):
        across, down = ((PIXELS - centre[:, None]).square().div(-2).exp() for centre in (-z[:, 0], z[:, 2]))
        return (down[:, :, None] * across[:, None])[:, None]


@pytest.fixture(scope="module")
def spots():
    centres = np.random.default_rng(0).uniform(4, 11, (300, 2))
    images = DrawsTheSpot()(torch.tensor(np.column_stack([-centres[:, 0], np.zeros(300), centres[:, 1]])).float())
    model = lt.adapt((FindsTheSpot(), DrawsTheSpot()), input_shape=(1, SIDE, SIDE), likelihood="gaussian")
    return model, images.numpy()[:, 0], centres


def centres_of(images):
    ink = images[..., 0] / images.sum((1, 2, 3))[:, None, None]
    return np.column_stack([ink.sum(1) @ PIXELS.numpy(), ink.sum(2) @ PIXELS.numpy()])


def test_axes_says_what_each_follows(spots):
    model, images, centres = spots
    table = lt.axes(model, images)
    assert table[["axis", "follows"]].to_numpy().tolist() == [[0, "\N{MINUS SIGN}x position"], [2, "y position"]]
    np.testing.assert_allclose(table["bits"], np.log2(1 + centres.var(0) / np.exp([-4, -2])) / 2, atol=0.1)
    assert (table["share"] > 0.95).all()


def test_an_edit_moves_an_item_by_deviations_and_a_path_joins_two(spots):
    model, images, centres = spots
    named = lt.name_axes(model, {2: "height"})
    edited = lt.generate(named, images, kind="edits", items=["3", "4"], shifts={"height": 0.5})
    np.testing.assert_allclose(centres_of(edited), centres[3:5] + np.array([0, centres[:, 1].std() / 2]), atol=0.05)
    path = lt.generate(model, images, kind="interpolations", items=[3, 4], count=5)
    np.testing.assert_allclose(centres_of(path), np.linspace(*centres[3:5], 5), atol=0.05)
    np.testing.assert_allclose(model.decode(model.embed(images[:2]).mean)[..., 0], images[:2], atol=0.01)


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    size = random.normal(size=300)
    return pd.DataFrame({"length": 50 + 9 * size, "mass": 7 + size, "colour": random.choice(["red", "blue"], 300)})


def test_names_are_stored_and_shown_until_the_axes_move(cli, rows):
    rows.to_csv("t.csv", index=False)
    cli("pretrain", "t.csv", "-o", "model", "--latents", 3, "--steps", 200)
    first = cli("axes", "t.csv", "-m", "model", "--json")["rows"][0]
    assert {name.lstrip("\N{MINUS SIGN}") for name in first["follows"].split(", ")} == {"length", "mass"}
    cli("axes", "t.csv", "-m", "model", "--name", f"{first['axis']}=bulk", "-o", "named")
    assert "mean_bulk" in cli("embed", "t.csv", "-m", "named").splitlines()[0]
    assert lt.load_model("named").fingerprint() == lt.load_model("model").fingerprint()
    assert "bulk" in set(lt.generate("named", rows, kind="traversals")["axis"])
    cli("generate", "t.csv", "-m", "named", "--kind", "edits", "--item", 0, "--set", "bulk=1", "-o", "edited.csv")
    moved = pd.read_csv("edited.csv")["length"][0] - lt.generate("named", rows, count=1)["length"][0]
    assert moved * (-1 if first["follows"].startswith("\N{MINUS SIGN}") else 1) == pytest.approx(9, abs=3)
    for changed in (lt.pretrain(rows, "named", steps=1), lt.decorrelate("named", rows)):
        assert not changed.config.axis_names


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "edits", "items": [0]}, "--set"),
        ({"kind": "edits", "items": [0], "shifts": {"width": 1}}, "no axis 'width'"),
        ({"kind": "edits", "items": [0], "shifts": {0: np.nan}}, "finite"),
        ({"kind": "interpolations", "items": [0]}, "twice"),
        ({"kind": "interpolations", "items": [0, "x"]}, "does not have: 'x'"),
        ({"kind": "samples", "items": [0]}, "for --kind edits"),
    ],
)
def test_mistakes(spots, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        lt.generate(*spots[:2], **settings)


def test_the_transformer_goes_back_to_rows(blob_base, blobs):
    x = blobs.read(slice(None), (10,))
    transformer = lt.LatentTransformer(blob_base).fit(x)
    back = transformer.inverse_transform(transformer.transform(x))
    assert np.square(back - x)[:, :3].mean() < x[:, :3].var() / 2
    with pytest.raises(lt.LatentuneError, match=r"\(n, 6\)"):
        transformer.inverse_transform(np.zeros((2, 5)))
