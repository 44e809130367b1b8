"""The HTML page. Users' text reaches it only through Jinja's escaping, or as JSON that the script sets as text."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np

from latentune.errors import counted
from latentune.events import in_chunks
from latentune.reporting.figures import colours_of, figure_of
from latentune.reporting.findings import Findings
from latentune.reporting.pictures import as_bytes, data_url, picture_url
from latentune.reporting.rows import as_texts, cell, deviations, shortened, standing_out
from latentune.reporting.traversals import Traversal
from latentune.version import __version__

BYTES_OF_PICTURES = 9_000_000
PICTURE_SIDES = (96, 72, 56, 44, 32, 24, 16)
CELLS_IN_A_TIP = 5


class _Album:
    """The pictures and items that the page shows, each held once however often it appears."""

    def __init__(self, first: Findings) -> None:
        self._first, self._pictures, self._items = first, list[np.ndarray](), dict[int, int]()

    def picture(self, pixels: np.ndarray) -> int:
        self._pictures.append(pixels)
        return len(self._pictures) - 1

    def item(self, position: int) -> int:
        return self._items.setdefault(int(position), len(self._items))

    def contents(self, models: Sequence[Findings]) -> dict[str, Any]:
        selection, positions = self._first.selection, np.array(list(self._items))
        given = selection.data.label_names
        items = [{"id": shortened(selection.data.ids[p]), "label": shortened(given[p])} for p in positions]
        if selection.has_images:
            for item, pixels in zip(items, selection.images(positions), strict=True):
                item["picture"] = self.picture(pixels)  # type: ignore[assignment]
        cells = None if self._first.rows is None else standing_out(self._first.rows, positions, CELLS_IN_A_TIP)
        guesses = [
            [[shortened(own.labels[p]), round(float(own.confidence[p]), 3)] if own.labels[p] else 0 for p in positions]
            if (own := found.predictions)
            else []
            for found in models
        ]
        return {"items": items, "cells": cells, "guesses": guesses, "pictures": self._urls()}

    def _urls(self) -> list[str]:
        """As large as the page's size allows."""
        every = -(-len(self._pictures) // 150) or 1
        fits = (
            side
            for side in PICTURE_SIDES
            if every * sum(len(picture_url(each, side)) for each in self._pictures[::every]) < BYTES_OF_PICTURES
        )
        side, chunks = next(fits, PICTURE_SIDES[-1]), in_chunks(len(self._pictures), 64, "Packing pictures")
        return [picture_url(each, side) for chunk in chunks for each in self._pictures[chunk]]


def _map(found: Findings, colours: dict[str, str], album: _Album) -> dict[str, Any]:
    data, labels = found.selection.data, found.labels[found.mapped]
    names, codes = np.unique(labels, return_inverse=True)
    legend = [[shortened(name) or "no label", colours[name]] for name in names]
    colourings = [{"name": "label", "values": codes.tolist(), "legend": legend}] if any(names) else []
    shares = (found.beside or found).factor_shares
    if shares is not None and data.factors is not None:
        factors = dict(zip(data.factor_names, data.factors[found.mapped].T * 1.0, strict=True))
        clearest = shares.max(axis=1).sort_values(ascending=False).index
        colourings += [
            {"name": shortened(name), "values": [float(f"{each:.5g}") for each in factors[name]]} for name in clearest
        ]
    return {
        "items": [album.item(position) for position in found.mapped],
        "points": found.points.astype(float).round(4).tolist(),
        "colourings": colourings,
    }


def _axis(axis: Traversal, found: Findings, album: _Album) -> dict[str, Any]:
    """What its slider sets, at each stop."""
    shown: dict[str, Any] = {"stops": [cell(stop) for stop in axis.stops]}
    if axis.images is not None:
        shown["pictures"] = [[album.picture(pixels) for pixels in stop] for stop in axis.images]
    if axis.items is not None:
        shown["items"] = [[album.item(position) for position in stop] for stop in axis.items]
    if axis.rows is None or found.rows is None:
        return shown
    columns, texts = [], as_texts(axis.rows, deviations(found.rows[axis.rows.columns]))
    for name, values in axis.rows.items():
        known = found.rows[name].dropna()
        # A bar shows the share of the data that lies below the value.
        shares = [round(float((known < v).mean()), 3) for v in values] if known.dtype.kind == "f" and len(known) else []
        columns.append({"name": shortened(name, 40), "values": list(texts[name]), "shares": shares})
    return shown | {"columns": columns}


def _figure_url(name: str, found: Findings) -> str | None:
    """An SVG whose text the browser sets, since it has fonts for every script."""
    if not (figure := figure_of(name, [found])):
        return None
    content, style = io.BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "latentune"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(content, format="svg", transparent=True, metadata={"Date": None})
    return data_url(content.getvalue(), "svg+xml")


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
    album, selection = _Album(models[0]), models[0].selection
    on_maps = sorted({label for found in models for label in found.labels[found.mapped]} - {""})
    colours = colours_of(on_maps)
    script = {
        "maps": [_map(found, colours, album) for found in models],
        "axes": [[_axis(axis, found, album) for axis in found.axes] for found in models],
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("latentune.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "fact": _fact, "short": shortened, "name": _last_name}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.get_template("page.html").render(
        models=models,
        selection=selection,
        remarks=remarks,
        classes_mapped=len(set(models[0].labels[models[0].mapped]) - {""}),
        classes_met=len(set(models[0].labels) - {""}),
        item=album.item,
        image=lambda image: picture_url(as_bytes(image), PICTURE_SIDES[0]),
        figure=_figure_url,
        # Called last, when the template has named every item that it shows.
        contents=lambda: script | album.contents(models),
        version=__version__,
    )
