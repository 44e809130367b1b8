"""A later batch on top of a labeller, beside labelling both batches from the start.

    python benchmarks/batches.py bees bees.zip          through the command, on the set's own two batches
    python benchmarks/batches.py withheld FILE ...      on halves of any labelled data, of which the later one differs

Finished runs are kept in runs/batches, and skipped next time.
"""

import argparse
import contextlib
import io
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import once

from latentune.cli import main

RUNS = Path("runs/batches")
SHOTS = 3
NEW_CLASS = "hive being robbed"


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        main([*map(str, arguments), "--force"])


def labelled(sheet, shown, *flags):
    """`label --full` on those rows of the bees' sheet, of which the `shown` keep their labels."""
    path, full = Path(sheet.attrs["folder"], "sheet.csv"), Path(sheet.attrs["folder"], "full.csv")
    full.unlink(missing_ok=True)
    sheet.assign(health=sheet["health"].where(sheet.index.isin(shown), "")).to_csv(path, index=False)
    command("label", path, "--full", "-o", full, *flags)
    return pd.read_csv(full).set_axis(sheet.index).assign(health=sheet["health"])


def accuracy(full, batch):
    hidden = full[(full["batch"] == batch) & ~full["latentune_status"].isin(["given", "suspect"])]
    return 100 * float(np.mean(hidden["latentune_label"] == hidden["health"]))


def from_the_start(sheet, shown):
    return accuracy(labelled(sheet, shown, "--label-column", "health"), 2)


def on_top(sheet, shown, of_new_class):
    first, second = sheet[sheet["batch"] == 1], sheet[sheet["batch"] == 2]
    model = Path(sheet.attrs["folder"], "labeller")
    own = labelled(first, shown, "--label-column", "health", "--save-model", model, "--keep-examples")
    is_novel = labelled(second, [], "-m", model)["latentune_status"] == "novel"
    return {
        "on top": accuracy(labelled(second, shown, "-m", model), 2),
        "on top, new class only": accuracy(labelled(second, of_new_class, "-m", model), 2),
        "novel: new class": 100 * is_novel[second["health"] == NEW_CLASS].mean(),
        "novel: known class, new site": 100 * is_novel[second["health"] != NEW_CLASS].mean(),
        "novel: batch 1 itself": 100 * np.mean(own["latentune_status"] == "novel"),
    }


def bees(path, seeds):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(path).extractall(folder)
        sheet = pd.read_csv(Path(folder, "metadata.csv"))
        sheet["file"] = "photos/" + sheet["file"]
        sheet.attrs["folder"] = folder
        for seed in seeds:
            shown = sheet.groupby(["batch", "health"]).sample(SHOTS, random_state=seed)
            fewer = shown[(shown["batch"] == 1) | (shown["health"] == NEW_CLASS)].index
            row = {
                name: once(RUNS / f"bees, {name}, {seed}.json", partial(from_the_start, sheet, own))
                for name, own in {"from the start": shown.index, "from the start, new class only": fewer}.items()
            }
            rows.append(row | once(RUNS / f"bees, on top, {seed}.json", partial(on_top, sheet, shown.index, fewer)))
    table = pd.DataFrame(rows).T
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())
