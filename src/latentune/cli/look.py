"""The verbs that write a page to look at."""

from pathlib import Path
from typing import Annotated

from typer import Option

from latentune.cli import flags
from latentune.cli.shared import check_page, open_model, show


def demo(
    output: Annotated[Path, Option("--output", "-o", help="A folder for the reports.")] = Path("latentune-demo"),
    steps: Annotated[int | None, Option(help="Steps of each training run, for a quicker and worse demo.")] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Label, search, decorrelate and disentangle bundled data, in about three minutes."""
    from latentune.verbs.look import in_words, run_demo

    facts = run_demo(output, steps, seed, device, force)
    show(facts, json, in_words(facts))


def report(
    *,
    data: flags.Data,
    model: flags.Model,
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    compare: Annotated[Path | None, Option(metavar="MODEL", help="Another model, to show beside it.")] = None,
    reading: flags.Reading,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Write one HTML page that shows what a model learned."""
    from latentune.ui.report.report import named_report
    from latentune.verbs.look import name_of

    check_page(output, force, data, model, compare)
    models = [(name_of(path), open_model(path, device)) for path in filter(None, (model, compare))]
    named_report(models, reading.load(data, seed), seed).save(output, force)
    show({"output": str(output)}, json, f"Wrote {output}. Open it in a browser.")
