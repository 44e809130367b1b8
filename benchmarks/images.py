"""`label` on images, beside scikit-learn on their pixels, and what each of its parts adds.

    python benchmarks/images.py accuracy FOLDER [SET ...] [--minutes M] [--backbone NAME]
    python benchmarks/images.py ablation FOLDER [SET ...]
    python benchmarks/images.py command FOLDER SET ... [--beside SRC] [--draws 3]

`command` runs `label --backbone none`, on draws that chose no setting. SRC is the src folder of another release,
which is run on the same draws.

FOLDER holds images/{mnist,neu_steel,magnetic_tiles}.npz, photos/{groceries,bees}.zip, coil20.npz and flowers17.zip. It
also holds images/fashion.npz, with the first 2,000 test images of Fashion-MNIST as `x` and `y`, and the ORL faces in
photos/faces. Finished runs are kept in runs/images, and skipped next time.
"""

import argparse
import os
import zipfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import made_up
import numpy as np
import pandas as pd
from scoring import a_class, baselines, once, scores_of, scores_of_command
from sklearn.preprocessing import StandardScaler

import latentune as lt
from latentune.labelling.heads.ensemble import head
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.inputs import as_floats
from latentune.vae.contrastive import planning

RUNS = Path("runs/images")
DRAWS = range(5)
FIRST_FRESH_DRAW = 1000
LARGEST_SHARE = 0.7


def objects(root):
    data = lt.load_data(root / "coil20.npz")
    return data.with_labels(data.factors[:, 0].astype(str))


def characters(_):
    data = lt.load_data("omniglot:test")
    return data.subset(np.isin(data.labels, np.random.default_rng(0).choice(len(data.classes), 100, replace=False)))


def bees(root):
    path = root / "photos/bees.zip"
    health = pd.read_csv(zipfile.Path(path, "metadata.csv").open(), index_col="file")["health"]
    data = lt.load_data(path)
    return data.with_labels(health[[Path(name).name for name in data.ids]].to_numpy(str))


def stored(name, root):
    return lt.load_data(root / name)


def uneven(name, joined, root):
    """So many classes are `joined` into one, and the others are thinned until it has its `LARGEST_SHARE`."""
    data, random = stored(name, root), np.random.default_rng(0)
    members = data.members()
    order = random.permutation(len(members))
    large = np.concatenate([members[each] for each in order[:joined]])
    size = round(len(large) * (1 / LARGEST_SHARE - 1) / (len(members) - joined))
    small = [random.choice(members[each], size, replace=False) for each in order[joined:]]
    names = np.where(np.isin(data.labels, order[:joined]), "large", data.label_names)
    return data.with_labels(names).subset(np.sort(np.concatenate([large, *small])))


# How to load each, and its labels a class.
SETS = {
    "mnist": (partial(stored, "images/mnist.npz"), 3),
    "neu_steel": (partial(stored, "images/neu_steel.npz"), 3),
    "flowers17": (partial(stored, "flowers17.zip"), 3),
    "magnetic_tiles": (partial(stored, "images/magnetic_tiles.npz"), 3),
    "groceries": (partial(stored, "photos/groceries.zip"), 3),
    "bees": (bees, 3),
    "fashion": (partial(stored, "images/fashion.npz"), 3),
    "faces": (partial(stored, "photos/faces"), 3),
    "coil20": (objects, 2),
    "omniglot": (characters, 3),
    "mnist_uneven": (partial(uneven, "images/mnist.npz", 1), 3),
    "steel_uneven": (partial(uneven, "images/neu_steel.npz", 1), 3),
    "mnist_joined": (partial(uneven, "images/mnist.npz", 3), 3),
    "flowers_joined": (partial(uneven, "flowers17.zip", 8), 3),
    **{draw.__name__: (lambda _, draw=draw: made_up.drawn(draw), 3) for draw in made_up.CLASSES},
}


def pretrained(name, data, **settings):
    if not (RUNS / name).exists():
        lt.pretrain(data, **settings).save(RUNS / name)
    return lt.load_model(RUNS / name)


def on_views(name, few, **settings):
    """The model that `label` would train. Labels only choose its views, so draws that choose alike share it."""
    return pretrained("-".join([name, *planning.qualities_in_labels(few, 0)]), few, objective="views", **settings)


def labelled(data, few, model=None, **settings):
    return scores_of(lt.Labeller(model, **settings).fit(few), data, few)


def on_pixels(data, draws):
    pixels = as_floats(fit_preprocessing(data, None, None).prepare(data, slice(None))).flatten(1)
    found = [baselines(StandardScaler().fit_transform(pixels), data, few) for few in draws]
    return {method: [each[method] for each in found] for method in found[0]}


def accuracy(name, data, draws, minutes, backbone):
    if backbone:
        run = f"{name}-{Path(backbone).name}"
        return {run: once(RUNS / f"{run}.json", lambda: [labelled(data, few, backbone=backbone) for few in draws])}
    run = f"{name}-{minutes:g}-minutes" if minutes else name
    ours = once(
        RUNS / f"{run}.json", lambda: [labelled(data, few, on_views(run, few, minutes=minutes)) for few in draws]
    )
    return once(RUNS / f"{name}-baselines.json", partial(on_pixels, data, draws)) | {"label": ours}


def ablation(name, data, draws):
    """One network and one number of steps, each read by the same ensemble."""
    model = on_views(name, draws[0])
    config = model.config
    same = {"arch": config.architecture, "size": max(config.preprocessing.shape[:2]), "batch_size": 128}

    def as_it_is():
        return [labelled(data, few, model) for few in draws]

    def shares_not_guessed():
        with patch.object(head, "BY_SHARE", {}):
            return as_it_is()

    def elbo_alone():
        elbo = pretrained(f"{name}-elbo", data, steps=config.history[0].results["steps"], **same)
        return [labelled(data, few, elbo, augment="none") for few in draws]

    def fine_tuned():
        return [labelled(data, few, lt.finetune(model, few, self_train=False, steps=200)) for few in draws]

    parts = (as_it_is, shares_not_guessed, elbo_alone, fine_tuned)
    return {part.__name__: once(RUNS / f"{name}-{part.__name__}.json", part) for part in parts}


def command(name, data, draws, beside):
    if not Path(data.name).exists():
        np.savez(RUNS / f"{name}.npz", x=data.read(slice(None), data.items.shape), y=data.label_names.astype(str))
        data = lt.load_data(RUNS / f"{name}.npz")
        draws = [data.with_labels(few.label_names) for few in draws]

    def run(label, *flags):
        works = [partial(scores_of_command, data, few, *flags) for few in draws]
        return {label: [once(RUNS / f"{name}-{label}-{number}.json", work) for number, work in enumerate(works)]}

    found = run("command", "--backbone", "none")
    if beside:
        with patch.dict(os.environ, PYTHONPATH=str(beside)):
            found |= run(beside.resolve().parent.name)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "ablation", "command"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--backbone")
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    given = parser.parse_args()
    RUNS.mkdir(parents=True, exist_ok=True)
    measures = {"accuracy": partial(accuracy, minutes=given.minutes, backbone=given.backbone)}
    measure = (measures | {"ablation": ablation, "command": partial(command, beside=given.beside)})[given.what]
    seeds = range(FIRST_FRESH_DRAW, FIRST_FRESH_DRAW + given.draws) if given.what == "command" else DRAWS
    for name in given.sets:
        load, count = SETS[name]
        data = load(given.folder)
        for method, runs in measure(name, data, [a_class(data, seed, count) for seed in seeds]).items():
            means = "  ".join(f"{key} {mean:.4g}" for key, mean in pd.DataFrame(runs).mean().items())
            print(f"{name}, {method}: {means}  by draw", *(f"{run['accuracy']:.1f}" for run in runs), flush=True)


if __name__ == "__main__":
    main()
