"""Writes format-N.zip for the current format: a model of each kind, inputs for it, and what it made of them.

Run it once, when a format is first released. An archive that exists is never written again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from diffusers import AutoencoderKL

import latentune as lt
from latentune.store.contents import FORMAT_VERSION

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in (".", "store"))
from grouped import factor_grid, images_of, with_groups
from test_stored_models import OWN_NETWORKS, input_of, outputs_of

PERIOD = 251
FROM_SCRATCH = ("protonet", "matching", "relation", "statistician")
SHORT = {"steps": 3, "device": "cpu", "precision": "fp32"}


def labeller(data, keep_examples=True, **settings):
    vae = lt.pretrain(data, objective="views", latents=4, **settings, **SHORT)
    repeat_weights(vae)  # before the ensemble is fitted to them
    return lt.Labeller(vae, keep_examples=keep_examples).fit(data).model


def of_every_kind(table):
    notes = [f"seen {count} times by the river" for count in range(len(table))]
    return table.assign(day=pd.date_range("2020-01-01", periods=len(table), freq="90D"), note=notes)


def models(images, rows, table):
    vae = lt.pretrain(images, latents=4, likelihood="bernoulli", **SHORT)
    pairs = lt.disentangle(None, images, sequence=True, latents=4, **SHORT)
    blocks = {"down_block_types": ["DownEncoderBlock2D"], "up_block_types": ["UpDecoderBlock2D"]}
    autoencoder = AutoencoderKL(1, 1, block_out_channels=(4,), norm_num_groups=2, sample_size=8, **blocks)
    measured = table.assign(label=[f"{2 * row.x1 + at} kg" if at % 4 else "" for at, row in table.iterrows()])
    return {
        "vae": vae,
        "gcn": lt.finetune(vae, images, private=True, views=4, **SHORT),
        "lrn": lt.finetune(vae, images, method="lrn", **SHORT),
        **{method: lt.finetune(None, images, method=method, latents=4, **SHORT) for method in FROM_SCRATCH},
        "adapter": lt.finetune(lt.adapt(autoencoder), images, freeze=True, latents=4, **SHORT),
        "pairs": pairs,
        "groups": with_groups(images_of(factor_grid()), factor_grid()),
        "decorrelated": lt.decorrelate(pairs, images, rotate="posterior"),
        "conv64": lt.pretrain(images, arch="conv64", size=64, **SHORT),
        "vector": lt.pretrain(rows, latents=4, **SHORT),
        "table": lt.finetune(lt.pretrain(table, latents=4, **SHORT), table, **SHORT),
        "kinds": lt.pretrain(
            lt.load_data(of_every_kind(table), text_backbone="ngrams", counts=True), latents=4, **SHORT
        ),
        "backbone": lt.pretrain(images, backbone="facebook/dinov2-small", latents=4, **SHORT),
        "torch": lt.finetune(lt.adapt(OWN_NETWORKS["torch"](), input_shape=(1, 8, 8), logits=True), images, **SHORT),
        "pythae": lt.adapt(OWN_NETWORKS["pythae"]()),
        "diffusers": lt.adapt(autoencoder),
        "table-labeller": labeller(table),
        "image-labeller": labeller(images, augment="photos"),
        "student": labeller(table, keep_examples=False),
        "number-labeller": labeller(measured),
        "number-student": labeller(measured, keep_examples=False),
        "codes-labeller": labeller(table.assign(label=["a;b", "a", "b", "none", ""] * 4)),
    }


@torch.no_grad()
def repeat_weights(model):
    """So that they pack to almost nothing."""
    for weight in model.parameters():
        weight.copy_(weight.flatten()[torch.arange(weight.numel()) % PERIOD].view(weight.shape))


def main(archive):
    assert not archive.exists()
    torch.manual_seed(0)
    digits = lt.load_data("digits").subset(slice(20))
    pixels, labels = digits.read(slice(None), (8, 8, 1)), np.array(["é", "007", "a/b", ""] * 5)
    rows = pixels.reshape(20, -1)[:, 18:23] * 1.0
    table = pd.DataFrame(rows).add_prefix("x").assign(two=["y", "n"] * 10, four=list("abcd") * 5, label=labels)
    table.loc[3, "x0"] = np.nan
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        np.savez(root / "images.npz", x=pixels, y=labels)
        np.save(root / "rows.npy", rows)
        of_every_kind(table).to_csv(root / "table.csv", index=False)
        for name, model in models(lt.load_data(pixels, labels=labels), rows, table).items():
            repeat_weights(model)
            model.save(root / name)
            if data := input_of(root, name):
                model.embed(data, covariance=name == "decorrelated").save(root / f"{name}.posteriors.npz")
            np.savez_compressed(root / f"{name}.outputs.npz", **outputs_of(model, data))
        shutil.make_archive(archive.with_suffix(""), "zip", root)


if __name__ == "__main__":
    main(Path(__file__).with_name(f"format-{FORMAT_VERSION}.zip"))
