"""Time and peak memory of whole commands as the data grows. Needs Linux.

python benchmarks/scale.py label
python benchmarks/scale.py dsprites dsprites_grid.npz MODEL
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification


def run(title, *arguments):
    started = time.monotonic()
    command = [sys.executable, "-m", "latentune", *map(str, arguments)]
    _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{title}: {time.monotonic() - started:.0f} s, {used.ru_maxrss / 1024:.0f} MB", flush=True)


def label(scratch):
    for rows in (2000, 20_000):
        x, y = make_classification(rows, 50, n_informative=20, n_classes=10, n_clusters_per_class=1, random_state=0)
        table = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=np.where(np.arange(rows) < 60, y.astype(str), ""))
        table.to_csv(scratch / "table.csv", index=False)
        run(f"label, {rows:,} rows", "label", scratch / "table.csv", "-o", scratch / f"{rows}.csv")


def dsprites(scratch, grid, model):
    """Sixteen copies of the sub-grid have the official file's size and layout."""
    with np.load(grid) as stored:
        images, classes = stored["imgs"], stored["latents_classes"]
    with zipfile.ZipFile(scratch / "full.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in (("imgs", images), ("latents_classes", classes)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                header = np.lib.format.header_data_from_array_1_0(array) | {
                    "shape": (16 * len(array), *array.shape[1:])
                }
                np.lib.format.write_array_header_1_0(file, header)
                for _ in range(16):
                    file.write(array.tobytes())
    del images
    run(
        "pretrain, 737,280 images",
        "pretrain",
        scratch / "full.npz",
        "-o",
        scratch / "a",
        "--latents",
        10,
        "--steps",
        20,
    )
    run("decorrelate, 46,080 images", "decorrelate", grid, "-m", model, "-o", scratch / "b")
    run("decorrelate, 737,280 images", "decorrelate", scratch / "full.npz", "-m", model, "-o", scratch / "c")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["label", "dsprites"])
    parser.add_argument("paths", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"label": label, "dsprites": dsprites}[given.what](Path(folder), *given.paths)
