"""A bench's table: means over seeds with their intervals, as rows, Markdown and LaTeX."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from latentune.metrics.evaluation.episodes import mean_and_interval
from latentune.studies.workspace import Result

Row = dict[str, Any]

HEADINGS = {
    "mig": "MIG",
    "dci_disentanglement": "DCI",
    "factor_vae": "FactorVAE",
    "beta_vae": "BetaVAE",
    "sap": "SAP",
    "modularity": "Modularity",
    "reconstruction": "Reconstruction",
    "squared_error": "Squared error",
    "steps": "Steps",
    "seconds": "Seconds",
}
#: These describe the budget, so a mean says enough.
WITHOUT_INTERVALS = {"steps": "{:,.0f}", "seconds": "{:,.1f}"}
IN_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After the \\ that ends a row, these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def summary_of(runs: Sequence[Row]) -> Row:
    """Of one method's runs. Each `_ci95` is half the width of Student's interval, or None for a single seed."""
    row: Row = {"method": runs[0]["method"], "seeds": len(runs), "diverged": sum(run["diverged"] for run in runs)}
    for key in (key for key in runs[0] if key not in ("method", "seed", "diverged", "model")):
        mean, half_width = mean_and_interval(np.array([run[key] for run in runs], float))
        row |= {key: mean, f"{key}_ci95": half_width if len(runs) > 1 else None}
    return row


def as_markdown(rows: Sequence[Row], keys: Sequence[str], title: str, caption: str) -> str:
    headings, *body = _cells(rows, keys, _for_markdown, "{} ± {}".format, str)
    cells = [dict(zip(headings, line, strict=True)) for line in body]
    return Result(_for_markdown(title), cells, _for_markdown(caption)).markdown()


def as_latex(rows: Sequence[Row], keys: Sequence[str], title: str, caption: str) -> str:
    """It needs no package."""
    headings, *body = (
        " & ".join(line) + r" \\" for line in _cells(rows, keys, _for_latex, r"{} \pm {}".format, _in_math)
    )
    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{_for_latex(f'{title}. {caption}')}}}"),
        *(rf"\begin{{tabular}}{{l{'r' * len(keys)}}}", r"\hline", headings, r"\hline", *body, r"\hline"),
        *(r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(lines)


def _cells(
    rows: Sequence[Row],
    keys: Sequence[str],
    text: Callable[[str], str],
    interval: Callable[[str, str], str],
    figure: Callable[[str], str],
) -> list[list[str]]:
    """The headings, and then a line for each row."""

    def cell(row: Row, key: str) -> str:
        form = WITHOUT_INTERVALS.get(key, "{:.1f}" if max(abs(each[key]) for each in rows) >= 100 else "{:.3f}")
        mean, half_width = form.format(row[key]), row[f"{key}_ci95"]
        is_alone = half_width is None or key in WITHOUT_INTERVALS
        return figure(mean if is_alone else interval(mean, form.format(half_width)))

    def name(row: Row) -> str:
        return row["method"] + f" ({row['diverged']} of {row['seeds']} diverged)" * bool(row["diverged"])

    body = [[text(name(row)), *(cell(row, key) for key in keys)] for row in rows]
    return [["Method", *(text(HEADINGS.get(key, key)) for key in keys)], *body]


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _for_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(IN_LATEX))


def _in_math(figures: str) -> str:
    return f"${figures.replace(',', '{,}')}$"
