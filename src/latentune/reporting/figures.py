"""Matplotlib figures. They never touch pyplot, so they need no display and leave no global state."""

import colorsys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, to_hex
from matplotlib.figure import Figure, SubFigure

from latentune.files import PathLike, atomically
from latentune.reporting.axes import Axis
from latentune.reporting.findings import Findings
from latentune.reporting.pictures import grid
from latentune.reporting.predictions import SHOWN
from latentune.reporting.rows import cell, shortened

Panel = Figure | SubFigure

WIDTH = 5.6
ROWS_IN_A_FIGURE = 12
COLUMNS_IN_A_FIGURE = 10
NO_LABEL = "#b4b8c0"


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomically(path) as staged:
        figure.savefig(staged, dpi=110)


def colours_of(names: Sequence[str]) -> dict[str, str]:
    """Past the usual ten, hues step by the golden angle, so that neighbours differ."""
    usual = [colour for name, colour in TABLEAU_COLORS.items() if name != "tab:gray"] + ["#26304a"]
    stepped = (to_hex(colorsys.hls_to_rgb(i * 0.382 % 1, 0.36 + 0.13 * (i % 3), 0.7)) for i in range(len(names)))
    return dict(zip(names, map(str, usual) if len(names) <= len(usual) else stepped, strict=False)) | {"": NO_LABEL}


def _plain(text: object, limit: int = 28) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    return shortened(text, limit).replace("$", r"\$")


def draw_image_rows(axes: Axes, rows: Mapping[str, np.ndarray], title: str = "") -> None:
    """Each value is (n, H, W, C) from 0 to 1, shown as one row beside its name."""
    picture = grid(np.stack(list(rows.values())))
    axes.imshow(picture)
    axes.set(title=title, xticks=[], frame_on=False)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * len(picture) / len(rows), list(rows))
    axes.tick_params(length=0)


def _draw_table(axes: Axes, frame: pd.DataFrame) -> None:
    cells = [[_plain(cell(value), 22) for value in row] for row in frame.to_numpy(object)]
    names: Any = {"rowLabels": [*map(_plain, frame.index)], "colLabels": [*map(_plain, frame.columns)]}
    axes.table(cells, **names, loc="center", edges="horizontal", rowLoc="right").set_in_layout(True)
    axes.set_axis_off()


def _map(panel: Panel, found: Findings) -> None:
    axes, labels = panel.subplots(), found.labels[found.mapped]
    colours = colours_of(sorted(set(labels) - {""}))
    axes.scatter(*found.points.T, s=8, c=[colours[label] for label in labels], linewidths=0)
    for label in set(labels) - {""}:
        x, y = np.median(found.points[labels == label], axis=0)
        axes.text(x, y, _plain(label, 16), fontsize=9, fontweight="bold", ha="center", va="center")
    axes.set(xticks=[], yticks=[], aspect="equal")


def _classes(panel: Panel, found: Findings) -> None:
    views, sample = found.classes[:ROWS_IN_A_FIGURE], found.sample
    groups = {"Examples": "examples", "Most certain": "surest", "Least certain": "doubtful"}
    if not sample.has_images:
        ids = {title: [", ".join(sample.data.ids[getattr(v, key)[:2]]) for v in views] for title, key in groups.items()}
        return _draw_table(panel.subplots(), pd.DataFrame(ids, [view.name for view in views]))
    blank = np.ones((SHOWN, *sample.images(sample.order[:1]).shape[1:]))

    def row(positions: np.ndarray) -> np.ndarray:
        return np.concatenate([sample.images(positions) / 255, blank])[:SHOWN] if len(positions) else blank

    for axes, (title, key) in zip(panel.subplots(1, 3, sharey=True), groups.items(), strict=True):
        draw_image_rows(axes, {f"{i}. {_plain(v.name)}": row(getattr(v, key)) for i, v in enumerate(views, 1)}, title)


def _axes(panel: Panel, found: Findings) -> None:
    shown = found.axes[:ROWS_IN_A_FIGURE]
    if not found.sample.has_images:
        ends = {name: pair for axis in shown for name, pair in _ends(axis, found).items()}
        return _draw_table(panel.subplots(), pd.DataFrame(ends, ["low end", "high end"]).T)
    draw_image_rows(panel.subplots(), {f"axis {axis.number}": _strip(axis, found) / 255 for axis in shown})


def _ends(axis: Axis, found: Findings) -> dict[str, list[Any]]:
    if axis.rows is None:
        return {f"axis {axis.number}": list(found.sample.data.ids[np.asarray(axis.items)[[0, -1], 0]])}
    return {f"axis {axis.number}: {name}": list(axis.rows[name].iloc[[0, -1]]) for name in axis.rows.columns[:2]}


def _strip(axis: Axis, found: Findings) -> np.ndarray:
    return found.sample.images(np.asarray(axis.items)[:, 0]) if axis.images is None else axis.images[:, 0]


def _generated(panel: Panel, found: Findings) -> None:
    if found.rows is None:
        return draw_image_rows(panel.subplots(), found.generated)
    first = {name: frame.iloc[0, :COLUMNS_IN_A_FIGURE] for name, frame in found.generated.items()}
    _draw_table(panel.subplots(), pd.DataFrame(first))


def _heat_map(panel: Panel, frame: Any, **style: Any) -> Axes:
    axes = panel.subplots()
    panel.colorbar(axes.imshow(frame, interpolation="none", **style), shrink=0.85, aspect=30).ax.tick_params(
        labelsize=8
    )
    down, across = (min(9, 260 / count) for count in frame.shape)
    axes.set_xticks(range(frame.shape[1]), map(str, frame.columns), size=across, rotation=90 * (across < 9))
    axes.set_yticks(range(len(frame)), [_plain(name, 20) for name in frame.index], size=down)
    axes.set(xlabel="axis, most informative first", frame_on=False)
    axes.tick_params(length=0)
    return axes


def _correlation(panel: Panel, found: Findings) -> None:
    _heat_map(panel, found.correlation, cmap="RdBu_r", vmin=-1, vmax=1)


def _factors(panel: Panel, found: Findings) -> None:
    shares = np.asarray(found.factor_shares)
    axes = _heat_map(panel, found.factor_shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares) if max(shares.shape) <= 12 else ():
        if share >= 0.1:
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", size=8, color="w" if share > 0.55 else "k")


def _trained_steps(found: Findings) -> list[Any]:
    return [step for step in found.model.config.history if "step" in step.curves][-4:]


def _curves(panel: Panel, found: Findings) -> None:
    steps = _trained_steps(found)
    for row, step in zip(panel.subplots(len(steps), 3, squeeze=False), steps, strict=True):
        names = [name for name in step.curves if name != "step"]
        for axes, name in zip(row, names, strict=False):
            axes.plot(step.curves["step"], step.curves[name], linewidth=1.3, marker="." * (len(step.curves[name]) < 9))
            axes.set_title(f"{_plain(step.verb)}: {_plain(name)}", fontsize=9)
            axes.set_xlabel("step", fontsize=8)
            axes.tick_params(labelsize=8)
            axes.spines[["top", "right"]].set_visible(False)
        for axes in row[len(names) :]:
            axes.set_axis_off()


class Drawing(NamedTuple):
    draw: Callable[[Panel, Findings], None]
    #: In inches, or 0 where it does not apply.
    height: Callable[[Findings], float]


DRAWINGS = {
    "map": Drawing(_map, lambda found: WIDTH),
    "classes": Drawing(_classes, lambda found: 4.5 * bool(found.classes)),
    "axes": Drawing(_axes, lambda found: 6 * bool(found.axes)),
    "reconstructions": Drawing(_generated, lambda found: 2.6 * found.generates),
    "correlation": Drawing(_correlation, lambda found: 4.4 * (found.correlation is not None)),
    "factors": Drawing(_factors, lambda found: 2.8 * (found.factor_shares is not None)),
    "curves": Drawing(_curves, lambda found: 1.8 * len(_trained_steps(found))),
}


def figure_of(name: str, models: Sequence[Findings]) -> Figure | None:
    """Side by side, for those of `models` to which it applies."""
    drawing = DRAWINGS[name]
    if not (shown := [found for found in models if drawing.height(found)]):
        return None
    figure = Figure((WIDTH * len(shown), max(map(drawing.height, shown))), layout="constrained")
    for panel, found in zip(figure.subfigures(1, len(shown), squeeze=False)[0], shown, strict=True):
        drawing.draw(panel, found)
        if len(models) > 1:
            panel.suptitle(_plain(found.name, 50))
    return figure
