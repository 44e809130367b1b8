"""Whether `label`'s claims hold: `sure`, the confidences, the estimate, and the shares with their intervals.

    python benchmarks/claims.py suite FILE ...    both kinds of draw, with no check and with 100
    python benchmarks/claims.py shuffled FILE     20 shuffles of its labels: the estimate, and `report --compare`
    python benchmarks/claims.py bees bees.zip     the shares of each site

With --without-checks, `suite` runs on release 2 as well. Finished runs are kept in --runs, and skipped next time.
"""

import argparse
import re
import tempfile
import zipfile
from copy import copy
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import a_class, at_random, once, only, scores_of

import latentune as lt

DRAWS = {"three a class": a_class, "random": at_random}
CHECKS = 100
RARE = 0.05


def of_sure(labeller, data):
    items = labeller.assess()
    is_sure = (items["status"] == "sure").to_numpy()
    is_right = (items["label"] == data.label_names).to_numpy()
    broken = bool(is_sure.any() and is_right[is_sure].mean() < 0.9)
    return {"sure": is_sure.sum() / labeller.summary["items"], "rows": int(is_sure.sum()), "broken": broken}


def checks_of(data, few, seed):
    """As `shares` draws them. A small table keeps half of its unlabelled rows."""
    drawn = lt.shares(few, count=min(CHECKS, int(few.is_open.sum()) // 2), seed=seed)["id"]
    return dict(zip(drawn, data.label_names[data.find(drawn)], strict=True))


def of_shares(table, truth, checks):
    """`truth` and `checks` are the labels of all the items, and of the checked ones."""
    true = pd.Series(truth).value_counts(normalize=True)
    true = true.reindex(true.index.union(table["label"]), fill_value=0)
    table = table.set_index("label")[["share", "low", "high"]].reindex(true.index, fill_value=0)
    holds = (table["low"] <= true + 1e-9) & (true - 1e-9 <= table["high"])
    alone = pd.Series(checks).value_counts(normalize=True).reindex(true.index, fill_value=0)
    return {
        "variation": (table["share"] - true).abs().sum() / 2,
        "of the checks alone": (alone - true).abs().sum() / 2,
        "held": holds.mean(),
        "held, rare": holds[true < RARE].mean(),
        "width": (table["high"] - table["low"]).mean(),
    }


def one_run(labeller_of, data, few, seed, with_checks):
    labeller = labeller_of().update(dict(zip(few.ids, few.label_names, strict=True)))
    found = scores_of(labeller, data, few) | of_sure(labeller, data)
    if not with_checks:
        return found
    checks = checks_of(data, few, seed)
    checked = copy(labeller).refit(lt.load_data(few, checked=checks))  # as `fit`, but quicker
    found |= {f"{name}, checked": value for name, value in of_sure(checked, data).items()}
    return found | of_shares(checked.shares(), data.label_names, list(checks.values()))


def suite(files, seeds, runs, with_checks):
    rows = []
    for path in files:
        data = lt.load_data(path)
        labeller_of = cache(lambda data=data: lt.Labeller().fit(only(data, [])))
        for draw, labels in DRAWS.items():
            for seed in seeds:
                work = partial(one_run, labeller_of, data, labels(data, seed), seed, with_checks)
                rows.append({"data": path.stem, "draw": draw} | once(runs / f"{path.stem}, {draw}, {seed}.json", work))
    table = pd.DataFrame(rows)
    print(table.drop(columns="draw").groupby("data").mean().round(3).to_string())
    print(table.drop(columns="data").groupby("draw").mean().T.round(3).to_string())


def shuffled(path):
    data = lt.load_data(path)
    base = lt.pretrain(data, objective="views")
    held = better = 0
    for seed in range(20):
        noise = data.with_labels(np.random.default_rng(seed).permutation(data.label_names))
        few = at_random(noise, seed)
        held += scores_of(lt.Labeller(base).fit(few), noise, few)["covered"]
        tuned = lt.finetune(base, few, steps=200, seed=seed)
        # On the labels that it was trained on, and on those beside all the others.
        pages = [lt.report(tuned, each, compare=base)._repr_html_() for each in (few, noise)]
        better += any(re.search(r"finetune[^&]* better&lt;/td", page) for page in pages)
    print(f"The interval held the truth {held:.0f} times of 20. The fine-tuned model was called better {better} times.")


def bees(path, seeds):
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(path).extractall(folder)
        sheet = pd.read_csv(Path(folder, "metadata.csv"))
        data = lt.load_data(Path(folder, "photos"))
        sheet = sheet.set_index("file").loc[data.ids]
        data = data.with_labels(sheet["health"])
        rows = []
        for seed in seeds:
            few = a_class(data, seed)
            checks = checks_of(data, few, seed)
            table = lt.shares(few, checked=checks, by=sheet["site"])
            is_checked = np.isin(data.ids, list(checks))
            for site, own in table.groupby("site"):
                here = (sheet["site"] == site).to_numpy()
                found = of_shares(own, data.label_names[here], data.label_names[here & is_checked])
                rows.append({"site": site, "bees": here.sum(), "checks": (here & is_checked).sum()} | found)
    table = pd.DataFrame(rows).drop(columns="held, rare")
    print(table.groupby("site").mean().round(3).to_string(), table.mean(numeric_only=True).round(3), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["suite", "shuffled", "bees"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--without-checks", action="store_true")
    parser.add_argument("--runs", type=Path, default=Path("runs/claims"))
    given = parser.parse_args()
    if given.what == "suite":
        suite(given.files, range(given.seeds), given.runs, not given.without_checks)
    elif given.what == "shuffled":
        shuffled(given.files[0])
    else:
        bees(given.files[0], range(given.seeds))


if __name__ == "__main__":
    main()
