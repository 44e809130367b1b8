"""The default encoders of `label`, beside the sources that it chooses from: three labels a class, and three draws.

    python benchmarks/backbones.py images FOLDER [SET ...] [--draws 3]
    python benchmarks/backbones.py texts FOLDER [SET ...] [--draws 3]
    python benchmarks/backbones.py time FOLDER [--count 4000] [--side PIXELS]

FOLDER holds the files that IMAGES and TEXTS name. Finished runs are kept in runs/backbones, and skipped next time.
`time` makes photographs from flowers17.zip, and labels them with an empty cache. Run it once the model is downloaded.
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scoring import a_class, once, scores_of_table

import latentune as lt
from latentune import cli
from latentune.preprocessing import defaults

RUNS = Path("runs/backbones")
FIRST_DRAW = 2000
IMAGES = {
    "mnist": "images/mnist.npz",
    "neu_steel": "images/neu_steel.npz",
    "flowers17": "flowers17.zip",
    "coil20": "coil20.npz",
    "magnetic_tiles": "images/magnetic_tiles.npz",
    "groceries": "photos/groceries.zip",
    "bees": "photos/bees.zip",
}
TEXTS = {name: f"texts/{name}.csv" for name in ("sib200_german", "xsid_4_languages", "banking77", "trec")}


def with_truth(name, path):
    data = lt.load_data(path)
    if name == "coil20":
        return data.with_labels(data.factors[:, 0].astype(str))
    if name == "bees":
        with zipfile.ZipFile(path) as archive:
            sheet = pd.read_csv(archive.open(next(each for each in archive.namelist() if each.endswith(".csv"))))
        return data.with_labels(sheet.set_index("file")["health"][[Path(each).name for each in data.ids]].tolist())
    return data


def labelled(path, data, seed, flags):
    """Through the command line, in this process."""
    few = a_class(data, seed)
    with tempfile.TemporaryDirectory() as folder:
        given, guessed = Path(folder, "given.csv"), Path(folder, "guessed.csv")
        pd.DataFrame({"id": few.ids, "label": few.label_names}).to_csv(given, index=False)
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            cli.main(list(map(str, ["label", path, "--labels", given, "-o", guessed, "--json", *flags])))
        summary = json.loads(printed.getvalue())
        found = scores_of_table(pd.read_csv(guessed, dtype=str), data.label_names[few.labels < 0])
    return found | {"estimate": 100 * summary["estimated_accuracy"], "encoders": " + ".join(summary["encoders"])}


def compare(root, sets, names, choices, draws):
    seeds = range(FIRST_DRAW, FIRST_DRAW + draws)
    for name in names or sets:
        path = root / sets[name]
        data = with_truth(name, path)
        always = ["--drop-column", "language"] if name == "xsid_4_languages" else []
        for choice, flags in choices.items():
            run = partial(labelled, path, data, flags=always + flags)
            runs = pd.DataFrame([once(RUNS / f"{name}-{choice}-{seed}.json", partial(run, seed)) for seed in seeds])
            means = "  ".join(f"{key} {mean:.4g}" for key, mean in runs.mean(numeric_only=True).items())
            print(
                f"{name}, {choice}: {means}  by draw",
                *runs["accuracy"].round(1),
                *runs["encoders"].unique(),
                flush=True,
            )


def write_photographs(root, folder, count, side):
    """Each is another crop, so that no cache serves it. The first three flowers of each class are labelled."""
    flowers, random = lt.load_data(root / IMAGES["flowers17"]), np.random.default_rng(0)
    examples = [position for own in flowers.members() for position in own[:3]]
    for number, position in enumerate([*examples, *random.integers(len(flowers), size=count - len(examples))]):
        (image,) = flowers.items.planes(position)
        box = (*random.uniform(0, 0.1, 2) * image.size, *random.uniform(0.9, 1, 2) * image.size)
        place = folder / (flowers.label_names[position] if number < len(examples) else "unlabelled")
        place.mkdir(parents=True, exist_ok=True)
        image.resize((side, side * 3 // 4), Image.Resampling.BICUBIC, box).save(place / f"{number}.jpg", quality=90)


def timed(root, count, side):
    with tempfile.TemporaryDirectory() as folder:
        write_photographs(root, Path(folder, "photographs"), count, side)
        command = [sys.executable, "-m", "latentune", "label", f"{folder}/photographs", "-o", f"{folder}/labels.csv"]
        start = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | {"LATENTUNE_CACHE": f"{folder}/cache"})
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{count:,} photographs of {side} pixels: {seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of processor "
        f"time, {used.ru_maxrss / 2**20:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["images", "texts", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--count", type=int, default=4000)
    parser.add_argument("--side", type=int, default=640)
    given = parser.parse_args()
    if given.what == "images":
        choices = {"auto": [], "own": ["--backbone", "none"], "pretrained": ["--backbone", defaults.VISION.name]}
        compare(given.folder, IMAGES, given.sets, choices, given.draws)
    elif given.what == "texts":
        named = {"English": defaults.ENGLISH, "multilingual": defaults.MULTILINGUAL}
        choices = {"auto": []} | {choice: ["--text-backbone", each.name] for choice, each in named.items()}
        compare(given.folder, TEXTS, given.sets, choices, given.draws)
    else:
        timed(given.folder, given.count, given.side)


if __name__ == "__main__":
    main()
