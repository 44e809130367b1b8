"""The report, which is saved as an HTML page or shown in a notebook."""

import html
from collections.abc import Sequence

from matplotlib.figure import Figure

from latentune.files import PathLike, check_output, check_suffix, write_text
from latentune.io.loading import Data, load_data
from latentune.labelling.labeller import Labeller, fit_of
from latentune.messages import notice
from latentune.options import check_at_least, plain_numbers
from latentune.ui.report.answers import of_labelling, of_saved
from latentune.ui.report.figures import DRAWINGS, figure_of
from latentune.ui.report.findings import Findings
from latentune.ui.report.page import render
from latentune.ui.report.selection import Selection
from latentune.ui.report.targets import view_of, view_of_labels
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
        """Those that apply, by name.

        They are `predictions`, `map`, `classes`, `axes`, `timeline`, `reconstructions`, `correlation`, `factors` and
        `curves`.
        """
        return {name: figure for name in DRAWINGS if (figure := figure_of(name, self._models))}


def check_page_output(path: PathLike, force: bool) -> None:
    check_suffix(path, (".html", ".htm"), "a report")
    check_output(path, force)


@plain_numbers
def named_report(models: Sequence[tuple[str, Model]], data: Data, seed: int, remarks: Sequence[str] = ()) -> Report:
    """Of models as they were saved, on any data."""
    check_at_least(0, seed=seed)
    whole = load_data(data).with_checks_as_labels()
    views = [view_of(model, whole) for _, model in models]
    shared = next(filter(None, views), None) or view_of_labels(whole)
    selection, found = Selection.of(whole, seed, shared.has_classes), list[Findings]()
    for (name, model), view in zip(models, views, strict=True):
        name += " (2)" * any(name == earlier.name for earlier in found)
        beside = found[0] if found else None
        found.append(Findings(name, model, selection, seed, view or shared, of_saved(model, selection), beside))
        found[-1].embedding  # noqa: B018 - data that does not suit the model is refused now
    return Report(found, remarks)


@plain_numbers
def labelling_report(labeller: Labeller, seed: int, words: str) -> Report:
    """Of the data that the `labeller` was fitted on, with the very answers and `words` that it gave."""
    model, whole = labeller.in_use, fit_of(labeller).data.with_checks_as_labels()
    view = view_of(model, whole)
    assert view
    selection = Selection.of(whole, seed, view.has_classes)
    return Report([Findings("the labeller", model, selection, seed, view, of_labelling(labeller))], words.splitlines())
