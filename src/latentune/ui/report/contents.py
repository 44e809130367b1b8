"""What the page's scripts draw from, as JSON."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from latentune.ui.report.album import Album
from latentune.ui.report.findings import Findings, Traversal
from latentune.ui.report.targets.view import Colouring
from latentune.ui.shared.maps import colours_of
from latentune.ui.shared.rows import cell, shortened

#: Where not all the sounds fit, those of the axes come after so many of the table of checks.
RANK_OF_AXES = 100
#: The first so many rows of the table of checks can show their items.
MOST_CHECKS_SHOWN = 2000


def contents_of(models: Sequence[Findings], album: Album) -> dict[str, Any]:
    """Each entry has a part for each model."""
    colours = colours_of(sorted({name for found in models for name in found.classes_on_map}))
    return {
        "maps": [_map(found, colours, album) for found in models],
        "axes": [[_axis(axis, found, album) for axis in found.axes] for found in models],
        "timelines": [_timeline(found, album) for found in models],
        "checks": [_checks(found, album) for found in models],
        "shares": [_shares(found) for found in models],
    }


def _rows(frame: pd.DataFrame) -> list[list[Any]]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _colouring(colouring: Colouring, colours: dict[str, str]) -> dict[str, Any]:
    name, values = shortened(colouring.name, 60), colouring.values
    if values.dtype.kind == "f":
        return {
            "name": name,
            "values": [float(f"{each:.7g}") if np.isfinite(each) else None for each in values],
            "ends": colouring.ends,
        }
    classes, codes = np.unique(values, return_inverse=True)
    legend = [[shortened(each) or "no label", colours[each]] for each in classes]
    return {"name": name, "values": codes.tolist(), "legend": legend}


def _map(found: Findings, colours: dict[str, str], album: Album) -> dict[str, Any]:
    positions = found.selection.kept[found.mapped]
    colourings = [_colouring(each, colours) for each in found.colourings]
    if found.assessment:
        statuses, codes = np.unique(found.answers["status"][positions].to_numpy(str), return_inverse=True)
        colourings.insert(1, {"name": "status", "values": codes.tolist(), "statuses": statuses.tolist()})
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
    columns, texts = [], found.as_texts(axis.rows)
    for name, values in axis.rows.items():
        known = found.rows[name].dropna()
        # A bar shows the share of the data that lies below the value.
        shares = [round(float((known < v).mean()), 3) for v in values] if known.dtype.kind == "f" and len(known) else []
        columns.append({"name": shortened(name, 40), "values": list(texts[name]), "shares": shares})
    return shown | {"columns": columns}


def _timeline(found: Findings, album: Album) -> list[list[int]]:
    """The frames that can be pointed at: each one's place in time, and its number in the album."""
    if not (timeline := found.timeline):
        return []
    return [[place, album.item(timeline.positions[place], math.inf)] for place in timeline.pointed_at.tolist()]


def _checks(found: Findings, album: Album) -> list[list[Any]]:
    """Each row starts with its item's number in the album, if it has one."""
    checks = found.checks[list(found.view.columns)].round({"confidence": 4, "novelty": 4})
    numbers = [album.item(position, rank) for rank, position in enumerate(checks.index[:MOST_CHECKS_SHOWN], 1)]
    return [[number, *row] for number, row in zip_longest(numbers, _rows(checks))]


def _shares(found: Findings) -> dict[str, Any] | None:
    if not found.assessment or (shares := found.assessment.shares) is None:
        return None
    shares = shares.sort_values("share", ascending=False)
    return {"rows": _rows(shares.assign(label=shares["label"].map(shortened))), **found.view.shares_table()}
