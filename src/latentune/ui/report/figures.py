"""Matplotlib figures. They never touch pyplot, so they need no display and leave no global state."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from latentune.files import PathLike, atomically
from latentune.io.writers.pictures import grid
from latentune.ui.report.factors import STOPS, Tour
from latentune.ui.report.findings import Findings, Traversal
from latentune.ui.report.targets.view import SHOWN
from latentune.ui.shared.maps import NO_LABEL, colours_of
from latentune.ui.shared.rows import shortened

Panel = Figure | SubFigure

WIDTH = 5.6
ROWS_IN_A_FIGURE = 12
MOST_NAMES_ON_A_MAP = 20
MOST_PAIRS = 1000
CURVES_A_ROW = 3
CURVE_HEIGHT = 1.9
#: So that none is taken for the accuracy of the labels.
CURVE_NAMES = {"accuracy": "training accuracy", "matched": "contrastive accuracy"}


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomically(path) as staged:
        figure.savefig(staged, dpi=110)


def _plain(text: object, limit: int = 28) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    return shortened(text, limit).replace("$", r"\$")


def draw_image_rows(axes: Axes, rows: Iterable[tuple[str, np.ndarray]], title: str = "") -> None:
    """Each row is a name, and images (n, H, W, C) from 0 to 1."""
    names, images = zip(*rows, strict=True)
    picture = grid(np.stack(images))
    axes.imshow(picture)
    axes.set_title(title, size=10)
    axes.set(xticks=[], frame_on=False)
    axes.set_yticks((np.arange(len(names)) + 0.5) * len(picture) / len(names), names)
    axes.tick_params(length=0)


def _draw_table(axes: Axes, frame: pd.DataFrame) -> None:
    cells = [[_plain(value, 22) for value in row] for row in frame.to_numpy(object)]
    names: Any = {"rowLabels": [*map(_plain, frame.index)], "colLabels": [*map(_plain, frame.columns)]}
    axes.table(cells, **names, loc="center", edges="horizontal", rowLoc="right").set_in_layout(True)
    axes.set_axis_off()


def _predictions(panel: Panel, found: Findings) -> None:
    axes, sets = panel.subplots(), _pairs(found)
    for name, own in sets.items():
        own = own.head(MOST_PAIRS)
        (dots,) = axes.plot(own["given"], own["predicted"], "o", markersize=4, label=f"{name} ({len(own):,})")
        axes.vlines(own["given"], own["low"], own["high"], color=dots.get_color(), alpha=0.3, linewidth=1)
    ends = [min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])]
    axes.plot(ends, ends, color="grey", linewidth=1, linestyle="dashed", zorder=0)
    measured, predicted = (_plain(found.view.with_unit(name)) for name in ("measured", "predicted"))
    axes.set(xlim=ends, ylim=ends, aspect="equal", xlabel=measured, ylabel=f"{predicted}, with its 90% interval")
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, columnspacing=1)
    axes.spines[["top", "right"]].set_visible(False)


def _pairs(found: Findings) -> dict[str, pd.DataFrame]:
    return found.view.pairs(found.answers, found.assessment) if found.assessment else {}


def _map(panel: Panel, found: Findings) -> None:
    axes, (x, y) = panel.subplots(), found.points.T
    given = found.selection.data.labels[found.mapped] >= 0
    style: Any = {
        "s": 12,
        "linewidths": 0.6,
        "edgecolors": np.where(given & (not given.all()), "black", "none").tolist(),
    }
    name, values, _ = found.colourings[0] if found.colourings else ("", np.full(len(x), ""), None)
    if values.dtype.kind == "f":
        ramp = colormaps["viridis"].with_extremes(bad=NO_LABEL)
        dots = axes.scatter(x, y, c=values, cmap=ramp, plotnonfinite=True, **style)
        panel.colorbar(dots, shrink=0.7, label=_plain(name))
    else:
        classes = sorted(set(values) - {""})
        colours = colours_of(classes)
        axes.scatter(x, y, c=[colours[label] for label in values], **style)
        for label in classes if len(classes) <= MOST_NAMES_ON_A_MAP else ():
            across, down = np.median(found.points[values == label], axis=0)
            axes.text(across, down, _plain(label, 16), fontsize=9, fontweight="bold", ha="center", va="center")
    axes.set(xticks=[], yticks=[], aspect="equal")
    axes.invert_yaxis()  # as on the page


def _classes(panel: Panel, found: Findings) -> None:
    views, selection = found.classes[:ROWS_IN_A_FIGURE], found.selection
    groups = {"Examples": "examples", "Most certain": "surest", "Least certain": "doubtful"}
    if not selection.has_images:
        ids = {
            title: ["".join(selection.whole.ids[getattr(v, key)[:1]]) for v in views] for title, key in groups.items()
        }
        return _draw_table(panel.subplots(), pd.DataFrame(ids, [view.name for view in views]))
    blank = np.ones((SHOWN, *selection.images(selection.order[:1]).shape[1:]))

    def row(positions: np.ndarray) -> np.ndarray:
        return np.concatenate([selection.images_in_whole(positions) / 255, blank])[:SHOWN] if len(positions) else blank

    for axes, (title, key) in zip(panel.subplots(1, 3, sharey=True), groups.items(), strict=True):
        draw_image_rows(axes, [(_plain(view.name, 14), row(getattr(view, key))) for view in views], title)


def _axes(panel: Panel, found: Findings) -> None:
    shown: dict[str, Tour | Traversal] = {f"factor {tour.title}": tour for tour in found.tours}
    shown |= {f"axis {axis.title}": axis for axis in found.axes}
    first = list(shown.items())[:ROWS_IN_A_FIGURE]
    if not found.selection.has_images:
        ends = {name: pair for title, each in first for name, pair in _ends(title, each, found).items()}
        headings = ["first", "last"] if found.tours else ["low end", "high end"]
        return _draw_table(panel.subplots(), pd.DataFrame(ends, headings).T)
    draw_image_rows(panel.subplots(), [(_plain(title), _strip(each, found)) for title, each in first])


def _first_items(shown: Tour | Traversal) -> np.ndarray:
    """One for each stop that has any."""
    assert shown.items is not None
    return np.concatenate([each[:1] for each in shown.items])


def _ends(title: str, shown: Tour | Traversal, found: Findings) -> dict[str, list[Any]]:
    if shown.rows is None:
        return {title: list(found.selection.data.ids[_first_items(shown)[[0, -1]]])}
    return {f"{title}: {name}": list(texts) for name, texts in found.as_texts(shown.rows.iloc[[0, -1], :2]).items()}


def _strip(shown: Tour | Traversal, found: Findings) -> np.ndarray:
    """(STOPS, H, W, C) from 0 to 1, and white where a factor has fewer states."""
    images = found.selection.images(_first_items(shown)) if shown.images is None else shown.images[:, 0]
    return np.concatenate([images / 255, np.ones((STOPS, *images.shape[1:]))])[:STOPS]


def _timeline(panel: Panel, found: Findings) -> None:
    timeline = found.timeline
    assert timeline
    rows = panel.subplots(len(timeline.courses), sharex=True, squeeze=False)[:, 0]
    times = np.arange(len(timeline.positions)) * timeline.every
    for axes, course in zip(rows, timeline.courses, strict=True):
        breaks, style = course.breaks(timeline.spans), "steps-post" if course.kind == "choice" else "default"
        values = np.insert(course.values.astype(float), breaks, np.nan, 0)
        axes.plot(np.insert(times, breaks, times[breaks]), values, linewidth=1, drawstyle=style)
        axes.set_title(_plain(course.title, 50), size=9, loc="left")
        axes.set_yticks([course.low, course.high], course.ends, size=8)
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].set_xlabel("time, in items")


def _generated(panel: Panel, found: Findings) -> None:
    if found.rows is None:
        return draw_image_rows(panel.subplots(), found.generated.items())
    first = {name: frame.iloc[0] for name, frame in found.generated.items()}
    _draw_table(panel.subplots(), pd.DataFrame(first))


def _heat_map(panel: Panel, frame: Any, **style: Any) -> Axes:
    axes = panel.subplots()
    scale = panel.colorbar(axes.imshow(frame, interpolation="none", **style), shrink=0.85, aspect=30)
    scale.ax.tick_params(labelsize=8)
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


def _recorded(found: Findings) -> list[tuple[tuple[str, str], list[float], list[float]]]:
    """Each curve's verb and name, steps and values."""
    return [
        ((step.verb, CURVE_NAMES.get(name, name)), step.curves["step"], values)
        for step in found.model.config.history
        for name, values in step.curves.items()
        if name != "step"
    ]


def _curves(panel: Panel, found: Findings) -> None:
    # By the figure's height, so that the curves of two models side by side are of one size.
    rows = panel.subfigures(round(panel.figure.get_figheight() / CURVE_HEIGHT), squeeze=False)[:, 0]
    for place, (title, steps, values) in enumerate(_recorded(found)):
        axes = rows[place // CURVES_A_ROW].add_subplot(1, CURVES_A_ROW, place % CURVES_A_ROW + 1)
        axes.plot(steps, values, linewidth=1.3, marker="." * (len(steps) < 9))
        axes.set_title("\n".join(map(_plain, title)), fontsize=9)
        axes.set_xlabel("step", fontsize=8)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)


class Drawing(NamedTuple):
    draw: Callable[[Panel, Findings], None]
    #: In inches, or 0 where it does not apply.
    height: Callable[[Findings], float]


DRAWINGS = {
    "predictions": Drawing(_predictions, lambda found: 5 * bool(_pairs(found))),
    "map": Drawing(_map, lambda found: WIDTH),
    "classes": Drawing(_classes, lambda found: 4.5 * bool(found.classes)),
    "axes": Drawing(_axes, lambda found: 6 * bool(found.tours or found.axes)),
    "timeline": Drawing(_timeline, lambda found: 0.5 + len(found.timeline.courses) if found.timeline else 0),
    "reconstructions": Drawing(_generated, lambda found: 2.6 * found.generates),
    "correlation": Drawing(_correlation, lambda found: 4.4 * (found.correlation is not None)),
    "factors": Drawing(_factors, lambda found: 2.8 * (found.factor_shares is not None)),
    "curves": Drawing(_curves, lambda found: CURVE_HEIGHT * -(-len(_recorded(found)) // CURVES_A_ROW)),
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
