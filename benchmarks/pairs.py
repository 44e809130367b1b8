"""Does `disentangle` find every factor from pairs? Its default, beside the paper's loss with the same time.

    python benchmarks/pairs.py DATA_FOLDER [--cases dsprites cars3d ...] [--seeds 3] [--metrics mig,dci]

Everything runs on one thread, and the default through the installed command. The paper's loss gets the steps that it
takes in the seconds that the default took, so it may train them on another `--device`. As `ada-gvae-muon` it also
gets the default's optimisers for its decoder. Finished work is kept in `--folder`, so the same command goes on after a
stop, and several processes may share the cases. `flowers` is a grid of photographs on which nothing was tuned.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageEnhance

import latentune as lt
from latentune.cli.running import keep_freed_memory
from latentune.vae.pairs.adaptive import Adaptive
from latentune.vae.pairs.decoding import Decoding

CASES = {
    "sprites_walk": ("sprites_walk.npz", 1),
    "dsprites": ("dsprites_grid.npz", 1),
    "cars3d": ("cars3d.npz", 1),
    "sprites_walk_random": ("sprites_walk.npz", "random"),
    "flowers": ("flowers17.zip", 1),
}
FLOWER_FACTORS = {"photograph": 17, "turn": 12, "colourfulness": 4, "contrast": 4, "dot": 5}
ITEMS_DECODED = 2000


def write_flowers(source, path):
    """A photograph of each class: turned, more or less colourful and contrasty, and with a small dot in five places."""
    photographs = [Image.fromarray(each) for each in lt.load_data(source).read(np.arange(17) * 40, (96, 96, 3))]
    factors, images = np.indices(FLOWER_FACTORS.values()).reshape(len(FLOWER_FACTORS), -1).T, []
    for photograph, turn, colourfulness, contrast, dot in factors.tolist():
        image = photographs[photograph].rotate(30 * turn, Image.BILINEAR).crop((16, 16, 80, 80))
        image = ImageEnhance.Color(image).enhance(0.4 + 0.3 * colourfulness)
        image = ImageEnhance.Contrast(image).enhance(0.55 + 0.2 * contrast)
        image.paste((0, 0, 255), (6 + 12 * dot, 56, 10 + 12 * dot, 60))
        images.append(np.asarray(image))
    np.savez(path, x=np.stack(images), factors=factors, factor_names=list(FLOWER_FACTORS))


def command(*words):
    done = subprocess.run([sys.executable, "-m", "latentune", *map(str, words)], check=True, stdout=subprocess.PIPE)
    return done.stdout


def default(data, changed, seed, folder):
    command("disentangle", data, "-o", folder, "--resume", "--changed", changed, "--seed", seed, "--device", "cpu")


def papers(loss, data, changed, **run):
    with_muon = patch.multiple(Adaptive, optimisers=Decoding.optimisers, muon_in_bf16=Decoding.muon_in_bf16)
    with with_muon if loss.endswith("-muon") else nullcontext():
        return lt.disentangle(None, data, changed=changed, objective=loss.removesuffix("-muon"), **run)


def squared_error(model, data):
    """Summed over an image, with values from 0 to 1, when the posterior's mean is decoded."""
    data = lt.load_data(data)
    some = data.subset(np.sort(np.random.default_rng(0).permutation(len(data))[:ITEMS_DECODED]))
    seen, decoded = model.as_seen(some), model.decode(model.embed(some).mean)
    return float(np.square((seen.astype(float) - decoded) / (255 if seen.dtype == np.uint8 else 1)).sum() / len(some))


def scored(model, data, folder, metrics):
    kept = folder.with_name(f"{folder.name}.{metrics}.json")
    if not kept.exists():
        scores = json.loads(
            command("evaluate", data, "-m", folder, "--task", "factors", "--metrics", metrics, "--json")
        )
        kept.write_text(json.dumps(scores | {"squared_error": squared_error(model, data)}))
    scores, results = json.loads(kept.read_text()), model.config.history[-1].results
    shown = {key: scores[key] for key in ("dci_disentanglement", "mig", "squared_error") if key in scores}
    return shown | {"groups": len(model.groups), "steps": results["steps"], "seconds": results["seconds"]}


def steps_in(seconds, data, changed, loss, kept):
    """By the processor's time, which other programs do not change."""
    if not kept.exists():
        loaded, spent = lt.load_data(data), {}
        for steps in (2, 50, 350):
            started = time.process_time()
            papers(loss, loaded, changed, steps=steps, device="cpu")
            spent[steps] = time.process_time() - started
        kept.write_text(str(round(seconds * 300 / (spent[350] - spent[50]))))
    return int(kept.read_text())


def rows_of(case, arguments):
    (source, changed), folder = CASES[case], arguments.folder
    data = folder / "flowers.npz" if case == "flowers" else arguments.data / source
    if case == "flowers" and not data.exists():
        write_flowers(arguments.data / source, data)

    def row(loss, seed):
        path = folder / f"{case}-{loss}-{seed}"
        if not path.exists() and loss == "default":
            default(data, changed, seed, path)
        if not path.exists():
            seconds = min(each["seconds"] for each in ours)  # of the run that other programs held up least
            steps = steps_in(seconds, data, changed, loss, folder / f"{case}-{loss}.steps")
            papers(loss, data, changed, steps=steps, seed=seed, device=arguments.device).save(path)
        found = {"case": case, "loss": loss} | scored(lt.load_model(path), data, path, arguments.metrics)
        print(seed, found, file=sys.stderr, flush=True)
        return found

    ours = [row("default", seed) for seed in range(arguments.seeds)]
    return ours + [row(loss, seed) for loss in arguments.baselines for seed in range(arguments.seeds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--metrics", default="mig,dci")
    parser.add_argument("--baselines", nargs="*", default=["ada-gvae-muon"])
    parser.add_argument("--device", default="cpu", help="For the baselines.")
    parser.add_argument("--folder", type=Path, default=Path("pairs"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    keep_freed_memory()  # as the command line does
    rows = [row for case in arguments.cases for row in rows_of(case, arguments)]
    print(pd.DataFrame(rows).groupby(["case", "loss"], sort=False).agg(["median", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
