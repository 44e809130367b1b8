"""The verbs that write a page to look at."""

from pathlib import Path
from typing import Annotated

from typer import Option

from latentune.cli import flags
from latentune.cli.running import Out, show


def demo(
    out: Out,
    output: Annotated[Path, Option("--output", "-o", help="A folder for the reports.")] = Path("latentune-demo"),
    steps: Annotated[int | None, Option(help="Steps of each training run, for a quicker and worse demo.")] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
) -> None:
    """Label, search, decorrelate and disentangle bundled data, in about three minutes."""
    from latentune.verbs.look import in_words, run_demo

    facts = run_demo(output, steps, seed, device, out.force)
    show(facts, out.json, in_words(facts))


def report(
    using: flags.Using,
    out: Out,
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    compare: Annotated[Path | None, Option(metavar="MODEL", help="Another model, to show beside it.")] = None,
    seed: flags.Seed = 0,
) -> None:
    """Write one HTML page that shows what a model learned."""
    from latentune.ui.report.report import named_report
    from latentune.verbs.look import name_of

    out.check_page(output, using.data, using.model, compare)
    models = [(name_of(path), flags.open_model(path, using.device)) for path in filter(None, (using.model, compare))]
    named_report(models, using.load(seed), seed).save(output, out.force)
    show({"output": str(output)}, out.json, f"Wrote {output}. Open it in a browser.")
