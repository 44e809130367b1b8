"""A later batch on top of a labeller, beside labelling both batches from the start.

    python benchmarks/batches.py bees bees.zip          through the command, on the set's own two batches
    python benchmarks/batches.py withheld FILE ...      on any labelled data, with a class that only the later batch has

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
from scoring import a_class, once

import latentune as lt
from latentune.cli import main

RUNS = Path("runs/batches")
SHOTS = 3
#: `withheld` pretrains twice a run, so it is kept small.
MOST_ITEMS, STEPS = 1200, 100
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


def blank(data):
    return data.with_labels([""] * len(data))


def with_class_withheld(data, seed):
    """The later third has a class that the rest lacks. Then three of its items get a label."""
    random = np.random.default_rng(seed)
    is_later = random.random(len(data)) < 1 / 3
    withheld = random.choice(np.flatnonzero(np.bincount(data.labels[is_later]) >= 3 * SHOTS))
    is_new = data.labels == withheld
    first, later = data.subset(~is_later & ~is_new), data.subset(is_later)
    few = a_class(first, seed)
    model = lt.Labeller(keep_examples=True, steps=STEPS).fit(few).model
    labeller = lt.Labeller(model).fit(blank(later))
    is_novel = labeller.assess()["status"] == "novel"
    by_classify = lt.Labeller.load(model).assess(blank(later))["status"] == "novel"
    added = dict.fromkeys(random.choice(data.ids[is_later & is_new], SHOTS, replace=False), data.classes[withheld])
    guesses = labeller.update(added).predict().set_index("id")["label"]
    labels = dict(zip(few.ids, few.label_names, strict=True)) | added
    whole = lt.Labeller(steps=STEPS).fit(blank(data.subset(is_later | ~is_new))).update(labels)
    truth = data.label_names[data.find(guesses.index)]
    return {
        "on top": 100 * np.mean(guesses == truth),
        "from the start": 100 * np.mean(whole.predict().set_index("id")["label"][guesses.index] == truth),
        "novel: new class": 100 * is_novel[is_new[is_later]].mean(),
        "novel: known": 100 * is_novel[~is_new[is_later]].mean(),
        "classify: new class": 100 * by_classify[is_new[is_later]].mean(),
        "classify: known": 100 * by_classify[~is_new[is_later]].mean(),
    }


def withheld(paths, seeds):
    rows = {}
    for path in paths:
        data = lt.load_data(path)
        data = data.subset(np.random.default_rng(0).permutation(len(data))[:MOST_ITEMS])
        runs = [once(RUNS / f"{path.stem}, {seed}.json", partial(with_class_withheld, data, seed)) for seed in seeds]
        rows[path.stem] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).T.round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["bees", "withheld"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    if given.what == "bees":
        bees(given.files[0], range(given.seeds))
    else:
        withheld(given.files, range(given.seeds))
