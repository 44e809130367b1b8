"""A borrowed model behind an adapter, through the command line, beside what a user would otherwise try.

    python benchmarks/borrowed.py flowers17.zip stabilityai/sd-vae-ft-mse

Ten labels a class, and five draws. Finished runs are kept in runs/borrowed, and skipped next time.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from scoring import a_class, baselines, once, scores_of_command, scores_of_table
from sklearn.preprocessing import StandardScaler

import latentune as lt
from latentune.vae.adapter import adapter_for

RUNS = Path("runs/borrowed")
DRAWS = range(5)
LABELS_A_CLASS = 10


def precision(model, data):
    """Of a search by three examples among the unlabelled items, at as many results as there are like items."""
    return 100 * lt.evaluate(model, data, task="retrieval")["r_precision"]


def frozen(name, data, few):
    hidden = data.subset(few.labels < 0)
    with tempfile.TemporaryDirectory() as folder:
        labels, output = Path(folder, "labels.csv"), Path(folder, "model")
        pd.DataFrame({"id": few.ids, "label": few.label_names}).to_csv(labels, index=False)
        arguments = ["finetune", data.name, "--labels", labels, "-m", name, "--freeze", "-o", output]
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "latentune", *arguments], check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - started
        megabytes = sum(path.stat().st_size for path in output.iterdir()) / 1e6
        model = lt.load_model(output)
    found = scores_of_table(lt.classify(model, hidden), hidden.label_names)
    return found | {"seconds": seconds, "MB": megabytes, "search": precision(model, hidden)}


def without_adapter(name, data, draws):
    base = lt.load_model(name)
    inputs = {"pixels": base.as_seen(data).reshape(len(data), -1), "latents": base.embed(data).mean}
    return [
        {"method": f"{method} on {kind}", **found}
        for kind, x in inputs.items()
        for few in draws
        for method, found in baselines(StandardScaler().fit_transform(x), data, few).items()
    ]


def search(name, data, few, adapted):
    base = lt.load_model(name)
    model = adapter_for(base, data, 0, "auto") if adapted else base
    return {"search": precision(model, data.subset(few.labels < 0))}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("model")
    given = parser.parse_args()
    data, name = lt.load_data(given.data), given.model
    draws = [a_class(data, seed, LABELS_A_CLASS) for seed in DRAWS]
    kept = RUNS / f"{Path(given.data).stem}, {Path(name).name}"
    runs = once(kept / "baselines.json", partial(without_adapter, name, data, draws))
    for method, adapted in {"raw latents": False, "adapted with no labels": True}.items():
        runs += [{"method": method, **once(kept / f"{method}.json", partial(search, name, data, draws[0], adapted))}]
    for seed, few in zip(DRAWS, draws, strict=True):
        runs += [
            {"method": "finetune --freeze", **once(kept / f"freeze {seed}.json", partial(frozen, name, data, few))},
            {"method": "label", **once(kept / f"label {seed}.json", partial(scores_of_command, data, few, "-m", name))},
        ]
    print(pd.DataFrame(runs).groupby("method", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
