"""The report as one HTML file.

Users' text reaches the page only through Jinja's escaping, or as JSON that the script sets as text.
"""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from latentune.io.writers.pictures import as_bytes
from latentune.messages import counted, percent
from latentune.store.card import group_in_words
from latentune.ui.report.album import PICTURE_SIDES, SECONDS_A_SOUND, Album
from latentune.ui.report.comparison import changes_between, overlap_of
from latentune.ui.report.contents import contents_of
from latentune.ui.report.figures import figure_of
from latentune.ui.report.findings import Findings
from latentune.ui.report.methods import methods_of
from latentune.ui.shared.pictures import data_url, picture_url
from latentune.ui.shared.rows import cell, shortened
from latentune.version import __version__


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
    script = contents_of(models, album)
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
        methods=methods_of,
        in_words=group_in_words,
        item=album.item,
        seconds_a_sound=SECONDS_A_SOUND,
        image=lambda image: picture_url(as_bytes(image), PICTURE_SIDES[0]),
        figure=_figure_url,
        # Called last, when the template has named every item that it shows.
        contents=lambda: script | album.contents(),
        version=__version__,
    )
