"""Each factor and active axis over time, for data that is a sequence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from latentune.data import Dataset
from latentune.ui.report.factors import name_of_state
from latentune.ui.shared.rows import cell, shortened
from latentune.vae.groups import Geometry
from latentune.vae.model import Model
from latentune.vae.networks.factors import RANGE
from latentune.vae.pairs.pairing import in_time_order

MOST_SEQUENCES, MOST_FRAMES, MOST_COURSES = 12, 3000, 12
SHORTEST_SEQUENCE = 3
FRAMES_AT_AN_END, MOST_MARKS, CURVES_OF_A_SPACE = 3, 6, 3
#: Of the frames shown. Those at an extreme are at least this far apart, so that they are not all of one moment.
APART = 0.03
FRAMES_TO_POINT_AT = 200


class Span(NamedTuple):
    """A sequence of `length` items, which is at `start` to `stop` among the frames that are shown."""

    name: str
    length: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Course:
    """`values` (n, m) from `low` to `high`, which are named by `ends`. `marks` are captions, by place among the n."""

    title: str
    kind: str
    values: np.ndarray
    low: float
    high: float
    ends: tuple[str, str]
    marks: dict[int, str]

    @property
    def heights(self) -> np.ndarray:
        """From 0 to 1: (n, m)."""
        return (self.values - self.low) / (self.high - self.low or 1)

    def breaks(self, spans: Sequence[Span]) -> np.ndarray:
        """Places that no line leads to: where a sequence starts, or a circle has come round."""
        wraps = (abs(np.diff(self.heights[:, 0])) > 0.5) & (self.kind == "circle")
        return np.union1d([span.start for span in spans], np.flatnonzero(wraps) + 1)


@dataclass(frozen=True, eq=False)
class Timeline:
    """`positions` (n,) in the whole data are frames in time order, and `steps` (n,) their places in their sequences."""

    positions: np.ndarray
    steps: np.ndarray
    spans: list[Span]
    sequences: int
    every: int
    courses: list[Course]

    @property
    def pointed_at(self) -> np.ndarray:
        """The places of the frames that the page can show under a pointer."""
        return np.unique(np.linspace(0, len(self.positions) - 1, FRAMES_TO_POINT_AT).round().astype(int))

    def path(self, course: Course, curve: int) -> str:
        """For SVG, with a place for x, and y from 100 up to 0. A choice is drawn in steps."""
        starts, heights = set(course.breaks(self.spans).tolist()), (100 - 100 * course.heights[:, curve]).tolist()
        onward = "H{} V{:.0f}" if course.kind == "choice" else "L{} {:.0f}"
        return "".join(("M{} {:.0f}h0" if x in starts else onward).format(x, y) for x, y in enumerate(heights))


def timeline_of(model: Model, data: Dataset, other_axes: np.ndarray) -> Timeline | None:
    """None unless the data names its sequences, as a video does, or the model was trained on such order."""
    if data.sequence is None and not model.config.reads_sequences:
        return None
    order, names = in_time_order(data)
    runs = np.split(order, np.flatnonzero(names[order][1:] != names[order][:-1]) + 1)
    runs = [run for run in runs if len(run) >= SHORTEST_SEQUENCE]
    if data.sequence is not None:
        runs = sorted((run for run in runs if str(names[run[0]])), key=min)
    if not runs or not (model.groups or len(other_axes)):
        return None
    shown = runs[:MOST_SEQUENCES]
    every = math.ceil(sum(map(len, shown)) / MOST_FRAMES)
    steps = [np.arange(0, len(run), every) for run in shown]
    stops = np.cumsum([len(each) for each in steps]).tolist()
    spans = [
        Span(shortened(names[run[0]], 40), len(run), stop - len(own), stop)
        for run, own, stop in zip(shown, steps, stops, strict=True)
    ]
    positions = np.concatenate([run[::every] for run in shown])
    means = model.embed(data.subset(positions)).decoder_means()
    courses = [_of_group(each, _title("Factor", each.number, model), means) for each in model.geometries]
    for axis in other_axes[: max(MOST_COURSES - len(courses), 0)].tolist():
        courses.append(_of_line(_title("Axis", axis, model), "line", means[:, [axis]]))
    return Timeline(positions, np.concatenate(steps), spans, len(runs), every, courses)


def _title(noun: str, number: int, model: Model) -> str:
    name = shortened(model.config.axis_names.get(number, ""), 40)
    return f"{noun} {number}, {name}" if name else f"{noun} {number}"


def _of_group(geometry: Geometry, title: str, means: np.ndarray) -> Course:
    group, values = geometry.group, means[:, geometry.columns[:CURVES_OF_A_SPACE]]
    if group.kind in ("line", "space"):
        return _of_line(title, group.kind, values)
    states = geometry.state_of(torch.from_numpy(means)).numpy()
    met, counts = np.unique(states, return_counts=True)
    if group.kind == "circle":
        marked = met[np.unique(np.arange(MOST_MARKS) * len(met) // MOST_MARKS)]
    else:
        marked = np.sort(met[np.argsort(-counts, kind="stable")[:MOST_MARKS]])
    marks = {_middle_of_longest_run(states == state): name_of_state(group, state) for state in marked.tolist()}
    if group.kind == "circle":
        return Course(title, "circle", values, -RANGE / 2, RANGE / 2, ("start", "once round"), marks)
    last = group.states - 1
    return Course(title, "choice", states[:, None], 0, last, ("state 0", f"state {last}"), marks)


def _of_line(title: str, kind: str, values: np.ndarray) -> Course:
    marks = dict.fromkeys(_lowest(values[:, 0]), "low") | dict.fromkeys(_lowest(-values[:, 0])[::-1], "high")
    low, high = float(values.min()), float(values.max())
    return Course(title, kind, values, low, high, (cell(low), cell(high)), marks)


def _lowest(values: np.ndarray) -> list[int]:
    """The place of the least value, and of the least at other moments, if those are in the lowest quarter."""
    places, bound = list[int](), values.min() + np.ptp(values) / 4
    for place in np.argsort(values, kind="stable").tolist():
        if len(places) == FRAMES_AT_AN_END or values[place] > bound:
            break
        if all(abs(place - other) > APART * len(values) for other in places):
            places.append(place)
    return places


def _middle_of_longest_run(mask: np.ndarray) -> int:
    starts, stops = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
    longest = (stops - starts).argmax()
    return int(starts[longest] + stops[longest] - 1) // 2
