"""The report as an object, which is saved as a page or shown in a notebook."""

import html
from collections.abc import Sequence

from matplotlib.figure import Figure

from latentune.files import PathLike, check_output, check_suffix, write_text
from latentune.io.loading import Data, load_data
from latentune.labelling.labeller import Labeller
from latentune.labelling.model_with_head import predictor_of
from latentune.messages import notice
from latentune.options import check_at_least
from latentune.ui.report.figures import DRAWINGS, figure_of
from latentune.ui.report.findings import Findings
from latentune.ui.report.page import render
from latentune.ui.report.predictions import Assessment, Selection
from latentune.vae.model import Model

NOTEBOOK_HEIGHT = 720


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
    return Assessment(labeller.assess(), labeller.summary, groups)


def _of_sample(model: Model, selection: Selection) -> Assessment | None:
    predictor = predictor_of(model)
    if not (predictor and predictor.record):
        return None
    labeller = Labeller.load(model)
    return Assessment(labeller.assess(selection.data).set_axis(selection.kept), labeller.summary)
