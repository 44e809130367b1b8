"""The report, which is saved as an HTML page or shown in a notebook.

Users' text reaches the page only through Jinja's escaping, or as JSON that the script sets as text.
"""

import base64
import html
import io
import math
import re
import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from latentune.files import PathLike, check_output, check_suffix, write_text
from latentune.io.loading import Data, load_data
from latentune.io.writers.pictures import as_bytes
from latentune.labelling.labeller import Labeller
from latentune.labelling.model_with_head import predictor_of
from latentune.messages import Task, counted, in_chunks, notice
from latentune.options import check_at_least, plain_numbers
from latentune.ui.report.comparison import changes_between, overlap_of
from latentune.ui.report.figures import DRAWINGS, figure_of
from latentune.ui.report.findings import Findings, Traversal
from latentune.ui.report.methods import methods_of
from latentune.ui.report.predictions import Assessment, Selection
from latentune.ui.shared.maps import colours_of
from latentune.ui.shared.pictures import data_url, picture_url
from latentune.ui.shared.rows import as_texts, cell, deviations, percent, prose_columns, shortened, standing_out
from latentune.ui.shared.sounds import COMPACT, mp3_of
from latentune.vae.model import Model
from latentune.version import __version__

NOTEBOOK_HEIGHT = 720
BYTES_OF_PICTURES = 9_000_000
BYTES_OF_SOUNDS, SECONDS_A_SOUND = 6_000_000, 5
#: Where not all the sounds fit, those of the axes come after so many of the table of checks.
RANK_OF_AXES = 100
PICTURE_SIDES = (96, 72, 56, 44, 32, 24, 16)
PICTURES_WEIGHED = 150
CELLS_IN_A_TIP = 5
LONGEST_PROSE = 300
#: The first so many rows of the table of checks can show their items.
MOST_CHECKS_SHOWN = 2000
STATUS_COLOURS = {"given": "#3c4659", "sure": "#a9d3b8", "unsure": "#e59a0b", "novel": "#7535c4", "suspect": "#d12d2d"}


class Report:
    """What a model makes of some data, or two models side by side. Make one with `latentune.report`.

    Example:
        >>> page = lt.report(lt.pretrain(np.eye(6), latents=2, steps=2), np.eye(6))
        >>> page.save("report.html")
        >>> "map" in page.figures()
        True
    """

    def __init__(self, models: Sequence[Findings], remarks: Sequence[str] = ()) -> None:
        self._models, self._remarks = models, remarks

    def save(self, path: PathLike, force: bool = False) -> None:
        """Writes one HTML file that opens offline. It holds the items that it shows.

        Args:
            path, force: The .html file, and whether to replace one that exists.
        """
        check_page_output(path, force)
        notice("Drawing the report.")
        write_text(path, render(self._models, self._remarks))

    def _repr_html_(self) -> str:
        """In a frame of its own, so that neither the notebook nor the page restyles the other."""
        page = html.escape(render(self._models, self._remarks))
        size = f"width: 100%; height: {NOTEBOOK_HEIGHT}px; border: 0"
        return f'<iframe title="latentune report" sandbox="allow-scripts" style="{size}" srcdoc="{page}"></iframe>'

    def figures(self) -> dict[str, Figure]:
        """Whichever apply of `map`, `classes`, `axes`, `reconstructions`, `correlation`, `factors` and `curves`."""
        return {name: figure for name in DRAWINGS if (figure := figure_of(name, self._models))}


def check_page_output(path: PathLike, force: bool) -> None:
    check_suffix(path, (".html", ".htm"), "a report")
    check_output(path, force)


@plain_numbers
def named_report(
    models: Sequence[tuple[str, Model]],
    data: Data,
    seed: int,
    remarks: Sequence[str] = (),
    labeller: Labeller | None = None,
) -> Report:
    """`labeller` is the first model's, as it was fitted on `data`. With it, the checks cover every item."""
    check_at_least(0, seed=seed)
    selection, found = Selection.of(load_data(data), seed), list[Findings]()
    for name, model in models:
        name += " (2)" * any(name == earlier.name for earlier in found)
        assessment = _of_own_data(labeller, selection) if labeller and not found else _of_sample(model, selection)
        found.append(Findings(name, model, selection, seed, found[0] if found else None, assessment))
        found[-1].embedding  # noqa: B018 - data that does not suit the model is refused now
    return Report(found, remarks)


def _of_own_data(labeller: Labeller, selection: Selection) -> Assessment:
    groups = [selection.whole.find(ids) for ids in labeller.new_classes()]
    return Assessment(
        labeller.assess(), labeller.summary, groups, labeller.shares() if labeller.summary["check"] else None
    )


def _of_sample(model: Model, selection: Selection) -> Assessment | None:
    predictor = predictor_of(model)
    if not (predictor and predictor.record):
        return None
    labeller = Labeller.load(model)
    return Assessment(labeller.assess(selection.data).set_axis(selection.kept), labeller.summary)


class Album:
    """The pictures and items that a page shows, each held once however often it appears."""

    def __init__(self, models: Sequence[Findings]) -> None:
        self._models = models
        self._pictures: list[np.ndarray] = []
        self._items: dict[int, int] = {}
        self._ranks: dict[int, float] = {}

    def picture(self, pixels: np.ndarray) -> int:
        self._pictures.append(pixels)
        return len(self._pictures) - 1

    def item(self, position: int, rank: float = 0) -> int:
        """The number on the page of the item at `position` in the whole data. A low `rank` is heard first."""
        self._ranks[int(position)] = min(rank, self._ranks.get(int(position), rank))
        return self._items.setdefault(int(position), len(self._items))

    def contents(self) -> dict[str, Any]:
        positions = np.array(list(self._items))
        whole = self._models[0].selection.whole
        described = zip(whole.ids[positions], whole.label_names[positions], self._looks(positions), strict=True)
        items = [{"id": shortened(name), "label": shortened(label), **look} for name, label, look in described]
        answers = [_answers(found, positions) for found in self._models]
        return {"items": items, "answers": answers, "pictures": self._urls(), "sounds": self._sounds()}

    def _sounds(self) -> dict[int, str]:
        """By their items' numbers, as many as the page's size allows."""
        selection, urls, size = self._models[0].selection, dict[int, str](), 0
        if not selection.sounds:
            return urls
        with Task("Packing sounds") as task:
            for position in sorted(self._ranks, key=self._ranks.__getitem__):
                file = selection.sounds.file(selection.whole.rows[position])
                url = data_url(mp3_of(file, SECONDS_A_SOUND, COMPACT), "audio/mpeg")
                if (size := size + len(url)) > BYTES_OF_SOUNDS:
                    break
                urls[self._items[position]] = url
                task.update(max(size / BYTES_OF_SOUNDS, len(urls) / len(self._ranks)))
        return urls

    def _looks(self, positions: np.ndarray) -> list[dict[str, Any]]:
        """A picture, or a text and a few cells, for each item."""
        first = self._models[0]
        if first.rows is None:
            return [{"picture": self.picture(pixels)} for pixels in first.selection.images_in_whole(positions)]
        rows = first.model.given_rows(first.selection.whole.subset(positions))
        prose = prose_columns(first.model)
        cells = standing_out(rows.drop(columns=prose), first.rows.drop(columns=prose), CELLS_IN_A_TIP)
        texts = [shortened(" · ".join(filter(None, row)), LONGEST_PROSE) for row in rows[prose].to_numpy(object)]
        return [{"text": text, "cells": own} for text, own in zip(texts, cells, strict=True)]

    def _urls(self) -> list[str]:
        """As large as the page's size allows."""
        every = math.ceil(len(self._pictures) / PICTURES_WEIGHED) or 1
        fits = (
            side
            for side in PICTURE_SIDES
            if every * sum(len(picture_url(each, side)) for each in self._pictures[::every]) < BYTES_OF_PICTURES
        )
        side = next(fits, PICTURE_SIDES[-1])
        chunks = in_chunks(len(self._pictures), 64, "Packing pictures")
        return [picture_url(each, side) for chunk in chunks for each in self._pictures[chunk]]


def _answers(found: Findings, positions: np.ndarray) -> list[list[Any]]:
    """The guess, its confidence and the status of each item."""
    own = found.answers.reindex(positions).fillna({"predicted": "", "confidence": 0, "status": ""})
    columns = (own["predicted"].map(shortened), own["confidence"].round(3), own["status"])
    return [list(row) for row in zip(*columns, strict=True)]


def _map(found: Findings, colours: dict[str, str], album: Album) -> dict[str, Any]:
    data, labels = found.selection.data, found.labels[found.mapped]
    names, codes = np.unique(labels, return_inverse=True)
    legend = [[shortened(name) or "no label", colours[name]] for name in names]
    colourings = [{"name": "label", "values": codes.tolist(), "legend": legend}] if any(names) else []
    positions = found.selection.kept[found.mapped]
    if found.assessment:
        statuses, codes = np.unique(found.assessment.items["status"][positions].to_numpy(str), return_inverse=True)
        legend = [[status, STATUS_COLOURS[status]] for status in statuses]
        colourings.append({"name": "status", "values": codes.tolist(), "legend": legend})
    shares = (found.beside or found).factor_shares
    if shares is not None and data.factors is not None:
        factors = dict(zip(data.factor_names, data.factors[found.mapped].T * 1.0, strict=True))
        clearest = shares.max(axis=1).sort_values(ascending=False).index
        colourings += [
            {"name": shortened(name), "values": [float(f"{each:.5g}") for each in factors[name]]} for name in clearest
        ]
    return {
        "items": [album.item(position, math.inf) for position in positions],
        "points": found.points.astype(float).round(4).tolist(),
        "colourings": colourings,
    }


def _axis(axis: Traversal, found: Findings, album: Album) -> dict[str, Any]:
    """What its slider sets, at each stop."""
    shown: dict[str, Any] = {"stops": [cell(stop) for stop in axis.stops]}
    if axis.images is not None:
        shown["pictures"] = [[album.picture(pixels) for pixels in stop] for stop in axis.images]
    if axis.items is not None:
        stops = found.selection.kept[axis.items]
        shown["items"] = [[album.item(position, RANK_OF_AXES) for position in stop] for stop in stops]
    if axis.rows is None or found.rows is None:
        return shown
    columns, texts = [], as_texts(axis.rows, deviations(found.rows[axis.rows.columns]))
    for name, values in axis.rows.items():
        known = found.rows[name].dropna()
        # A bar shows the share of the data that lies below the value.
        shares = [round(float((known < v).mean()), 3) for v in values] if known.dtype.kind == "f" and len(known) else []
        columns.append({"name": shortened(name, 40), "values": list(texts[name]), "shares": shares})
    return shown | {"columns": columns}


def _checks(found: Findings, album: Album) -> list[list[Any]]:
    """Each row starts with its item's number in the album, if it has one."""
    checks = found.checks.round(4).astype(object)
    numbers = [album.item(position, rank) for rank, position in enumerate(checks.index[:MOST_CHECKS_SHOWN], 1)]
    rows = checks.where(checks.notna(), None).to_numpy().tolist()
    return [[number, *row] for number, row in zip_longest(numbers, rows)]


def _modules() -> dict[str, str]:
    """The scripts as addresses, by their files' names, since within one file there are no folders to import from."""
    ui = Path(__file__).parents[1]
    addresses = {}
    for file in sorted([*ui.glob("shared/*.js"), *ui.glob("report/templates/*.js")]):
        code = re.sub(r'from "[./\w]*/', 'from "', file.read_text("utf-8"))
        addresses[file.name] = f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"
    return addresses


def _figure_url(name: str, found: Findings) -> str | None:
    """An SVG whose text the browser sets, since it has fonts for every script."""
    if not (figure := figure_of(name, [found])):
        return None
    content, style = io.BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "latentune"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(content, format="svg", transparent=True, metadata={"Date": None})
    return data_url(content.getvalue(), "image/svg+xml")


def _last_name(path: str) -> str:
    """A page may be passed on, and the folders above the data are no business of its readers."""
    return shortened(Path(path).name or path)


def _fact(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_fact(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return shortened("; ".join(map(_fact, value)), 300)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else shortened(value) if isinstance(value, str) else cell(value)


def render(models: Sequence[Findings], remarks: Sequence[str]) -> str:
    selection = models[0].selection
    album = Album(models)
    on_maps = sorted({label for found in models for label in found.labels[found.mapped]} - {""})
    colours = colours_of(on_maps)
    script = {
        "maps": [_map(found, colours, album) for found in models],
        "axes": [[_axis(axis, found, album) for axis in found.axes] for found in models],
        "checks": [_checks(found, album) for found in models],
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("latentune", "ui"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "fact": _fact, "short": shortened, "name": _last_name}
    environment.filters["percent"] = percent
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.get_template("report/templates/page.html").render(
        models=models,
        selection=selection,
        remarks=remarks,
        changes=changes_between(*models) if len(models) > 1 else [],
        overlap=overlap_of(*models) if len(models) > 1 else "",
        modules=_modules(),
        classes_mapped=len(set(models[0].labels[models[0].mapped]) - {""}),
        classes_met=len(set(models[0].labels) - {""}),
        methods=methods_of,
        item=album.item,
        seconds_a_sound=SECONDS_A_SOUND,
        image=lambda image: picture_url(as_bytes(image), PICTURE_SIDES[0]),
        figure=_figure_url,
        # Called last, when the template has named every item that it shows.
        contents=lambda: script | album.contents(),
        version=__version__,
    )
