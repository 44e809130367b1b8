"""Time and peak memory of whole commands as the data grows. Needs Linux.

python benchmarks/scale.py first
python benchmarks/scale.py update
python benchmarks/scale.py large
python benchmarks/scale.py reading 10000 100000 1000000
python benchmarks/scale.py text banking77.csv trec.csv
python benchmarks/scale.py label_images mnist.npz 4000 40000
python benchmarks/scale.py backbone flowers17.zip facebook/dinov2-small
python benchmarks/scale.py start
python benchmarks/scale.py busy
python benchmarks/scale.py images
python benchmarks/scale.py million
python benchmarks/scale.py report
python benchmarks/scale.py dsprites dsprites_grid.npz MODEL
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

COMMAND = shutil.which("latentune", path=sysconfig.get_path("scripts"))
FOREST_SCRIPT = """
import sys
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

x = pd.read_csv(sys.argv[1])
y = x.pop("label")
forest = RandomForestClassifier(200).fit(x[y.notna()], y.dropna())
pd.Series(forest.predict(x[y.isna()])).to_csv(sys.argv[2])
"""


def measured(*command):
    """Its seconds and its peak megabytes."""
    started = time.monotonic()
    _, status, used = os.wait4(subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return time.monotonic() - started, used.ru_maxrss / 1024


def run(title, *arguments):
    seconds, megabytes = measured(COMMAND, *arguments)
    print(f"{title}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    return seconds


def empty_cache(scratch):
    os.environ["LATENTUNE_CACHE"] = tempfile.mkdtemp(dir=scratch)


def table_of(rows, labels, columns=50):
    x, y = make_classification(rows, columns, n_informative=20, n_classes=10, n_clusters_per_class=1, random_state=0)
    names = np.where(np.arange(rows) < labels, np.char.add("c", y.astype(str)), "")
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(label=names)


def write_table(path, *size):
    table_of(*size).to_csv(path, index=False)


def label_table(scratch, rows, labels, columns):
    # In another process, since a command's peak would otherwise start from this one's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_table, scratch / "table.csv", rows, labels, columns).result()
    empty_cache(scratch)
    arguments = ("label", scratch / "table.csv", "-o", scratch / "labels.csv", "--force")
    return run(f"label, {rows:,} rows of {columns} columns, {labels:,} labels", *arguments)


def first(scratch):
    """The wait for a first answer, as the median of seven alternating rounds. Each has an empty cache."""
    table, sheet, output = scratch / "table.csv", scratch / "sheet.csv", scratch / "labels.csv"
    write_table(table, 2000, 60)
    write_table(sheet, 200, 60)
    commands = {
        "scikit-learn, 200 trees": [sys.executable, "-c", FOREST_SCRIPT, table, output],
        "label, 2,000 rows": [COMMAND, "label", table, "-o", output, "--force"],
        "--help": [COMMAND, "--help"],
        "info, 200 rows": [COMMAND, "info", sheet],
    }
    rounds = []
    for _ in range(7):
        empty_cache(scratch)
        rounds.append([measured(*command)[0] for command in commands.values()])
    medians = np.median(rounds, 0)
    for title, seconds in zip(commands, medians, strict=True):
        print(f"{title}: {seconds:.2f} s")
    print(f"label takes {medians[1] / medians[0]:.2f} times as long as scikit-learn")


def busy(scratch):
    """`demo` alone, and then beside a process that keeps one core busy. Each has an empty cache."""
    empty_cache(scratch)
    alone = run("demo, alone", "demo", "-o", scratch / "alone")
    empty_cache(scratch)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            beside = run("demo, beside a busy process", "demo", "-o", scratch / "beside")
        finally:
            other.kill()
    print(f"it takes {beside / alone:.2f} times as long")


def update(_):
    """Of 15 new labels in a row, each beside a fresh forest of 200 trees that predicts the same rows."""
    import latentune as lt

    for labels in (50, 500):
        table, rounds = table_of(5000, 5000), []
        x, y = table.drop(columns="label").to_numpy(), table["label"]
        labeller = lt.Labeller().fit(table_of(5000, labels))
        for row in np.random.default_rng(0).choice(range(labels, 5000), 15, replace=False):
            started = time.monotonic()
            labeller.update({row: y[row]}).predict()
            updated = time.monotonic()
            RandomForestClassifier(200).fit(x[: labels + 1], y[: labels + 1]).predict(x[labels + 1 :])
            rounds.append((updated - started, time.monotonic() - updated))
        ours, theirs = np.median(rounds, 0)
        print(f"5,000 rows, {labels} labels: {ours:.3f} s, {ours / theirs:.2f} times scikit-learn's {theirs:.3f} s")
        started = time.monotonic()
        labeller.update({0: None}).predict()
        whole, mean = time.monotonic() - started, np.mean(rounds, 0)[0]
        print(
            f"  those are medians. Our mean is {mean:.3f} s, and with a whole cross-validation it takes {whole:.3f} s"
        )


def large(scratch, *counts):
    """With 30 columns and 1,000 labels. By default 100,000 rows and then a million."""
    seconds = [label_table(scratch, int(count), 1000, 30) for count in counts or (100_000, 1_000_000)]
    print(f"the last takes {seconds[-1] / seconds[0]:.1f} times as long as the first")


def timed(title, statement, runs=1):
    """The median run, each in a process of its own and without its imports."""
    program = (
        "import resource, time, pandas; from latentune import LatentuneError, load_data\n"
        "started, outcome = time.monotonic(), 'read'\n"
        f"try: {statement}\n"
        "except LatentuneError: outcome = 'refused'\n"
        "print(time.monotonic() - started, resource.getrusage(0).ru_maxrss // 1024, outcome)"
    )
    found = [subprocess.check_output([sys.executable, "-c", program], text=True).split() for _ in range(runs)]
    seconds, megabytes, outcome = sorted(found, key=lambda each: float(each[0]))[runs // 2]
    print(f"{title}: {outcome} in {float(seconds):.2f} s, {megabytes} MB", flush=True)


def write_sheets(scratch, sizes):
    """Of 50 columns: an id, numbers, four categories and a label."""
    import openpyxl

    for rows in sizes:
        table = table_of(rows, 50).iloc[:, 6:].assign(id=[f"S{row}" for row in range(rows)])
        table = table.assign(**{f"c{n}": np.array(list("abcde"))[np.arange(rows) % n] for n in range(2, 6)})
        table.to_csv(scratch / f"{rows}.csv", index=False)
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in chain([list(table)], table.itertuples(index=False, name=None)):
            sheet.append(row)
        book.save(scratch / f"{rows}.xlsx")
    for cell in ("I1048576", "XFD1048576"):
        table[:60].iloc[:, -8:].to_excel(scratch / f"{cell}.xlsx", index=False)
        book = openpyxl.load_workbook(scratch / f"{cell}.xlsx")
        book.active[cell] = " "
        book.save(scratch / f"{cell}.xlsx")


def reading(scratch, *sizes):
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_sheets, scratch, list(map(int, sizes))).result()
    for path in sorted(scratch.glob("*.*")):
        runs = 7 if path.suffix == ".csv" else 1
        timed(f"{path.name}, latentune", f"load_data({str(path)!r}).describe()", runs)
        if path.stem == "100000" or path.suffix == ".csv":
            call = "read_csv({!r})" if path.suffix == ".csv" else "read_excel({!r}, engine='calamine')"
            timed(f"{path.name}, pandas", f"pandas.{call.format(str(path))}", runs)


def text(scratch, *paths):
    """Three labels a class. The first run only embeds the texts, and the second trains."""
    for path in map(Path, paths):
        table = pd.read_csv(path)
        table["label"] = table["label"].where(table.groupby("label").cumcount() < 3)
        table.to_csv(scratch / path.name, index=False)
        run(f"{path.name}, embedding", "pretrain", scratch / path.name, "-o", scratch / path.stem, "--steps", 1)
        run(f"{path.name}, label", "label", scratch / path.name)


def backbone(_, source, name):
    """Format 1's features, which are computed in fp32, and today's. Files are decoded in the time."""
    from scoring import a_class
    from sklearn.linear_model import LogisticRegression

    import latentune as lt
    from latentune.preprocessing.backbones import BackbonePreprocessing

    data = lt.load_data(source)
    fitted = BackbonePreprocessing.fit(lt.load_data("digits").subset(slice(8)), name)
    for title, pooling in {"fp32": "by shape", "today": "own"}.items():
        started = time.monotonic()
        features = fitted.model_copy(update={"pooling": pooling}).prepare(data, slice(None)).numpy()
        rate, scores = len(data) / (time.monotonic() - started), []
        for seed in range(20):
            is_given = a_class(data, seed, 1).labels >= 0
            probe = LogisticRegression(max_iter=1000).fit(features[is_given], data.labels[is_given])
            scores.append(probe.score(features[~is_given], data.labels[~is_given]))
        print(f"{title}: {rate:.1f} images a second; {np.mean(scores):.2%} right from one label a class")


def start(scratch):
    run("pretrain, one step", "pretrain", "digits", "--steps", 1, "-o", scratch / "model")
    for arguments in (["--help"], ["info", "-m", scratch / "model"], ["info", "digits"]):
        command = partial(subprocess.check_output, [sys.executable, "-m", "latentune", *arguments])
        print(f"{' '.join(map(str, arguments[:2]))}: {np.median(timeit.repeat(command, number=1, repeat=7)):.2f} s")


def label_images(scratch, source, *counts):
    """The images of `source`, and as many shifted copies as it takes. The run with more labels finds the cache."""
    with np.load(source) as stored:
        x, y = stored["x"], np.unique(stored["y"], return_inverse=True)[1]
    for count in map(int, counts):
        copies = [np.roll(x, divmod(number, 4), (1, 2)) for number in range(math.ceil(count / len(x)))]
        for examples in (3, 6):
            labels = np.full(count, -1)
            for each in np.unique(y):
                labels[np.flatnonzero(y[:count] == each)[:examples]] = each
            np.savez(scratch / "images.npz", x=np.concatenate(copies)[:count], y=labels)
            output = scratch / f"{count}-{examples}.csv"
            arguments = ("label", scratch / "images.npz", "--backbone", "none", "-o", output)
            run(f"label, {count:,} images, {examples} labels a class", *arguments)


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


def write_images(scratch, count):
    """Sprites of 28 pixels, as PNG files and as an .npz."""
    from PIL import Image

    import latentune as lt

    sprites, images = lt.load_data("sprites"), np.empty((count, 28, 28), np.uint8)
    for start in range(0, count, 1000):
        (folder := scratch / f"{count}" / "unlabelled" / f"{start // 1000}").mkdir(parents=True)
        for number, large in enumerate(sprites.read(slice(2 * start, 2 * start + 2000, 2), (64, 64, 1)), start):
            images[number] = large[4:60:2, 4:60:2, 0]
            Image.fromarray(images[number]).save(folder / f"{number}.png", compress_level=1)
    np.savez_compressed(scratch / f"{count}.npz", x=images)


def images(scratch):
    for count in (30_000, 300_000):
        # In another process, since a command's peak would otherwise start from this one's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_images, scratch, count).result()
        if not (scratch / "model").exists():
            run("pretrain", "pretrain", scratch / f"{count}.npz", "-o", scratch / "model", "--steps", 20)
        folder, archive, model = scratch / f"{count}", scratch / f"{count}.npz", ("-m", scratch / "model")
        embed, search = (*model, "-o", scratch / "e.npz", "--force"), (*model, "--top", 10, "--like")
        run(f"embed, {count:,} files, not yet cached", "embed", folder, *embed)
        run(f"search, {count:,} files, cached", "search", folder, *search, "unlabelled/0/7.png")
        run(f"embed, {count:,} in an .npz", "embed", archive, *embed)
        run(f"search, {count:,} in an .npz", "search", archive, *search, 7)


def report(scratch):
    """The worst case for its size: noise, which does not compress, in many classes, and two models."""
    random = np.random.default_rng(0)
    labels = np.where(np.arange(100_000) < 1500, np.arange(100_000) % 300, -1)
    np.savez(scratch / "d.npz", x=random.integers(0, 256, (100_000, 48, 48, 3), np.uint8), y=labels)
    run("pretrain", "pretrain", scratch / "d.npz", "-o", scratch / "a", "--steps", 20)
    run(
        "finetune",
        "finetune",
        scratch / "d.npz",
        "-m",
        scratch / "a",
        "-o",
        scratch / "b",
        "--steps",
        3,
        "--no-self-train",
    )
    for name, more in (("one model", ()), ("two models", ("--compare", scratch / "a"))):
        run(f"report, {name}", "report", scratch / "d.npz", "-m", scratch / "b", *more, "-o", scratch / f"{name}.html")
        print(f"the page: {(scratch / f'{name}.html').stat().st_size / 1e6:.1f} MB")


def million(scratch):
    """The search alone, over posteriors that are already in memory."""
    import latentune as lt

    model, random = lt.pretrain("digits", latents=64, steps=1), np.random.default_rng(0)
    mean, variance = random.standard_normal((10**6, 64), np.float32), random.random((10**6, 64), np.float32) + 1e-3
    ids = np.arange(10**6).astype("U7")
    lt.Embedding(id=ids, mean=mean, variance=variance, fingerprint=model.fingerprint()).save(scratch / "e.npz")
    stored = lt.Embedding.load(scratch / "e.npz")
    for top in (100, None):
        seconds = timeit.repeat(partial(lt.search, model, stored, ["5", "77", "900"], top=top), number=1, repeat=5)
        print(f"search, a million posteriors, top {top or 'all'}: {np.median(seconds):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    on_tables = (first, update, large, reading, text)
    others = (backbone, start, busy, label_images, images, million, report, dsprites)
    benchmarks = {each.__name__: each for each in (*on_tables, *others)}
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("paths", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LATENTUNE_CACHE"] = str(Path(folder, "cache"))
        benchmarks[given.what](Path(folder), *given.paths)
