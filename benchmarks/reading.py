"""Time and peak memory of reading a table in each format, at N and 10N rows, beside other releases. Needs Linux.

python benchmarks/reading.py
python benchmarks/reading.py --rows 100000 --formats csv tsv parquet --beside /path/to/another/release/src

A figure is the median of several runs, each in a process of its own. Times leave out the imports, and the memory is
what reading adds to the process's peak. The releases take turns, so that a busy spell slows them alike.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np

FORMATS = ("csv", "tsv", "xlsx", "parquet")
# A small file is read first, so that whatever is imported on first use is not counted.
PROGRAM = """
import sys, time
from latentune import load_data

def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1024

load_data(sys.argv[1]).describe()
before = time.monotonic(), time.process_time(), peak()
load_data(sys.argv[2]).describe()
print(*(now - then for now, then in zip((time.monotonic(), time.process_time(), peak()), before)))
"""


def write_tables(folder, sizes, formats):
    """Of 50 columns: an id, 44 numbers, four categories and a label."""
    import openpyxl
    import pandas as pd

    for rows in sizes:
        places = np.arange(rows)
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 44)).round(4)).add_prefix("x")
        table = table.assign(**{f"c{n}": np.array(list("abcde"))[places % n] for n in range(2, 6)})
        table = table.assign(id=[f"S{row}" for row in places], label=table["c5"].where(places < 50, ""))
        for suffix in formats:
            path = folder / f"{rows}.{suffix}"
            if suffix == "parquet":
                table.to_parquet(path)
            elif suffix == "xlsx":
                book = openpyxl.Workbook(write_only=True)
                sheet = book.create_sheet()
                for row in chain([list(table)], table.itertuples(index=False, name=None)):
                    sheet.append(row)
                book.save(path)
            else:
                table.to_csv(path, sep="\t" if suffix == "tsv" else ",", index=False)


def measure(source, small, path):
    """Seconds, seconds of CPU, and megabytes."""
    command = [sys.executable, "-c", PROGRAM, small, path]
    return np.array(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source}).split(), float)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--beside", nargs="*", default=[], help="the src folders of other releases")
    given = parser.parse_args()
    sources = [str(Path(__file__).resolve().parents[1] / "src"), *given.beside]
    sizes = (given.rows, 10 * given.rows)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_tables, folder, (10, *sizes), given.formats).result()
        for suffix in given.formats:
            small, *paths = (folder / f"{rows}.{suffix}" for rows in (10, *sizes))
            runs = [[[measure(each, small, path) for path in paths] for each in sources] for _ in range(given.runs)]
            for source, medians in zip(sources, np.median(runs, 0), strict=True):
                for rows, (seconds, cpu, megabytes) in zip(sizes, medians, strict=True):
                    print(f"{suffix}, {source}, {rows:,} rows: {seconds:.3f} s, {cpu:.3f} s of CPU, {megabytes:.0f} MB")
                seconds, cpu, memory = medians[1] / medians[0]
                print(f"  ten times the rows: {seconds:.1f}x the time, {cpu:.1f}x the CPU, {memory:.1f}x the memory")


if __name__ == "__main__":
    main()
