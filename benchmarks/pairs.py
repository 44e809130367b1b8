"""Does `disentangle` find every factor from pairs? Its default, beside the paper's loss with the same time.

    python benchmarks/pairs.py DATA_FOLDER [--cases dsprites cars3d ...] [--seeds 3] [--metrics mig,dci]

Everything runs on one thread, and the default through the installed command. The paper's loss gets the steps that it
takes in the seconds that the default took, so it may train them on another `--device`. Its setting names its
optimisers and its β: `adam-1` has its own, and `muon-2` those of the default's decoder. Each case runs the setting that
had the best MIG in a search such as `--seeds 1 --baselines adam-1 muon-1 adam-2`.

Finished work is kept in `--folder`, so the same command goes on after a stop, and several processes may share the
cases. `stamps` is a grid of photographs on which nothing was tuned.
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
    "stamps": ("images", 1),
}
BEST_SETTINGS = {
    "sprites_walk": "muon-1",
    "dsprites": "adam-2",
    "cars3d": "adam-1",
    "sprites_walk_random": "muon-1",
    "stamps": "adam-1",
}
STAMP_FACTORS = {"surface": 6, "light": 4, "digit": 10, "ink": 6, "place": 6}
ITEMS_DECODED = 2000


def first_of_each_class(path, count):
    stored = np.load(path)
    return [Image.fromarray(stored["x"][row]) for row in np.unique(stored["y"], return_index=True)[1][:count]]


def write_stamps(images_folder, path):
    """A handwritten digit, stamped in some colour and place on a photograph of steel under some light."""
    surfaces = first_of_each_class(images_folder / "neu_steel.npz", STAMP_FACTORS["surface"])
    digits = first_of_each_class(images_folder / "mnist.npz", STAMP_FACTORS["digit"])
    factors, images = np.indices(STAMP_FACTORS.values()).reshape(len(STAMP_FACTORS), -1).T, []
    for surface, light, digit, ink, place in factors.tolist():
        image = ImageEnhance.Brightness(surfaces[surface].convert("RGB")).enhance(0.55 + 0.15 * light)
        image.paste(f"hsv({60 * ink}, 100%, 100%)", (3 + 6 * place, 18), digits[digit])
        images.append(np.asarray(image))
    np.savez(path, x=np.stack(images), factors=factors, factor_names=list(STAMP_FACTORS))


def command(*words):
    done = subprocess.run([sys.executable, "-m", "latentune", *map(str, words)], check=True, stdout=subprocess.PIPE)
    return done.stdout


def default(data, changed, seed, folder):
    command("disentangle", data, "-o", folder, "--resume", "--changed", changed, "--seed", seed, "--device", "cpu")


def papers(setting, data, changed, **run):
    optimiser, beta = setting.split("-")
    with_muon = patch.multiple(Adaptive, optimisers=Decoding.optimisers, muon_in_bf16=Decoding.muon_in_bf16)
    with {"muon": with_muon, "adam": nullcontext()}[optimiser]:
        return lt.disentangle(None, data, changed=changed, objective="ada-gvae", strength=float(beta), **run)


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
    data = folder / "stamps.npz" if case == "stamps" else arguments.data / source
    if case == "stamps" and not data.exists():
        write_stamps(arguments.data / source, data)

    def row(loss, seed):
        path = folder / f"{case}-{loss}-{seed}"
        if not path.exists() and loss == "default":
            default(data, changed, seed, path)
        if not path.exists():
            seconds = min(each["seconds"] for each in ours)  # of the run that other programs held up least
            steps = steps_in(seconds, data, changed, loss, folder / f"{case}-{loss.partition('-')[0]}.steps")
            papers(loss, data, changed, steps=steps, seed=seed, device=arguments.device).save(path)
        found = {"case": case, "loss": loss} | scored(lt.load_model(path), data, path, arguments.metrics)
        print(seed, found, file=sys.stderr, flush=True)
        return found

    ours = [row("default", seed) for seed in range(arguments.seeds)]
    settings = [BEST_SETTINGS[case]] if arguments.baselines is None else arguments.baselines
    return ours + [row(loss, seed) for loss in settings for seed in range(arguments.seeds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--metrics", default="mig,dci")
    parser.add_argument("--baselines", nargs="*", metavar="SETTING")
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
