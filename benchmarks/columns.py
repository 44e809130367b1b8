"""`latentune label` on text and on counts, beside logistic regression: three labels a class, and five draws.

    python benchmarks/columns.py texts FOLDER     FOLDER/texts/*.csv, by the default encoder and by n-grams
    python benchmarks/columns.py counts FOLDER    FOLDER/counts/*.csv, with and without --counts
    python benchmarks/columns.py h5ad FOLDER      FOLDER/counts/pbmc68k_reduced.h5ad, handed back by --full

Finished runs are kept in runs/columns, and skipped next time.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, once, scores, scores_of_command, scores_of_table
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import latentune as lt
from latentune.preprocessing.columns.text import choose_encoder, embeddings

RUNS = Path("runs/columns")
DRAWS = range(5)


def logistic(x, data, few, strengths=(0.1, 1, 10, 100)):
    """At each of several strengths, of which the best on average is the one to beat."""
    known = few.labels >= 0
    fitted = {C: LogisticRegression(C=C, max_iter=2000).fit(x[known], few.labels[known]) for C in strengths}
    return {f"logistic, C={C}": scores(data.labels[~known], each.predict(x[~known])) for C, each in fitted.items()}


def texts(path):
    """Features for the baseline, and the flags to try."""
    x = embeddings(choose_encoder(None), pd.read_csv(path)["text"].tolist())
    return x, [[], ["--text-backbone", "ngrams"]]


def counts(path):
    raw = pd.read_csv(path).drop(columns="label").to_numpy(float)
    totals = raw.sum(1, keepdims=True)
    x = PCA(30, random_state=0).fit_transform(np.log1p(raw / totals * np.median(totals)))
    return x, [["--counts"], []]


def compared(path, prepare):
    x, choices = prepare(path)
    data = lt.load_data(path)
    draws = [a_class(data, seed) for seed in DRAWS]
    runs = [
        {"method": " ".join(["label", *flags]), **scores_of_command(data, few, *flags)}
        for flags in choices
        for few in draws
    ]
    return runs + [{"method": name, **found} for few in draws for name, found in logistic(x, data, few).items()]


def scores_of_copy(data, few):
    """Of `latentune label --full`, by what anndata finds in the copy of the .h5ad."""
    import anndata

    with tempfile.TemporaryDirectory() as folder:
        given, copy = Path(folder, "given.csv"), Path(folder, "labelled.h5ad")
        pd.DataFrame({"id": few.ids, "label": few.label_names}).to_csv(given, index=False)
        arguments = ["label", data.name, "--labels", given, "--full", "-o", copy]
        subprocess.run([sys.executable, "-m", "latentune", *arguments], check=True, stdout=subprocess.DEVNULL)
        ours = anndata.read_h5ad(copy).obs[few.labels < 0].rename(columns=lambda name: name.removeprefix("latentune_"))
    return scores_of_table(ours, data.label_names[few.labels < 0])


def compared_on_h5ad(path):
    data = lt.load_data(path, label_column="bulk_labels")
    components = PCA(100, svd_solver="full").fit_transform(data.read(slice(None), data.items.shape))
    draws = [a_class(data, seed) for seed in DRAWS]
    return [{"method": "label", **scores_of_copy(data, few)} for few in draws] + [
        {"method": f"{count} components, {name}", **found}
        for count in (5, 10, 15, 20, 30, 50, 100)
        for few in draws
        for name, found in logistic(components[:, :count], data, few, (0.001, 0.01, 0.1, 1, 10, 100)).items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["texts", "counts", "h5ad"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    pattern, compare = {
        "texts": ("texts/*.csv", partial(compared, prepare=texts)),
        "counts": ("counts/*.csv", partial(compared, prepare=counts)),
        "h5ad": ("counts/pbmc68k_reduced.h5ad", compared_on_h5ad),
    }[given.what]
    for path in sorted(given.folder.glob(pattern)):
        runs = once(RUNS / f"{path.stem}.json", partial(compare, path))
        print(f"\n{path.stem}\n{pd.DataFrame(runs).groupby('method', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
