"""Sheets to hand back, and readers of the result that share no code with the product."""

import csv
import io
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import latentune as lt
from latentune.io.writers.sheets import check_hand_in, write_full

OURS = [f"latentune_{name}" for name in ("label", "confidence", "status", "runner_up", "novelty")]
MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
SHEET = "xl/worksheets/sheet1.xml"


def table(classes=("c0", "c1", "c2"), count=30, labelled=9):
    """A header and its rows."""
    random = np.random.default_rng(0)
    sizes = (8 * (np.arange(count) % len(classes)) + random.random((2, count))).round(3).T.tolist()
    labels = [classes[row % len(classes)] if row < labelled else "" for row in range(count)]
    return [["id", "x", "y", "label"], *([f"r{row}", *sizes[row], labels[row]] for row in range(count))]


def answers(data):
    """As a labeller's, with the classes in turn for the guesses."""
    classes = np.array(data.classes or ("a", "b"), dtype=object)
    chosen = np.where(data.labels < 0, np.arange(len(data)) % len(classes), data.labels)
    return pd.DataFrame(
        {
            "label": classes[chosen],
            "confidence": 0.75,
            "status": np.where(data.labels < 0, "sure", "given"),
            "runner_up": classes[(chosen + 1) % len(classes)],
            "novelty": np.random.default_rng(0).normal(-1, 2, len(data)),
        }
    )


def hand_back(source, output, **reading):
    data = lt.load_data(source, **reading)
    check_hand_in(data, output, full=True)
    write_full(data, answers(data), output, force=True)
    return data


def write_rows(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)


def read_rows(path, encoding="utf-8", **dialect):
    return list(csv.reader(io.StringIO(Path(path).read_bytes().decode(encoding), newline=""), **dialect))


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, parts):
    """Replaces some parts of a workbook, or adds them."""
    parts = parts_of(path) | parts
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def stored_cells(path, part=SHEET):
    """Each cell's XML, by its address."""
    cells = ElementTree.fromstring(parts_of(path)[part]).iter(f"{MAIN}c")
    return {cell.get("r"): [(each.tag, each.attrib, each.text) for each in cell.iter()] for cell in cells}
