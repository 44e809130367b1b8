"""`label`, the one command that does it all."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import torchrun
from latentune.cli import flags
from latentune.cli.running import one_run
from latentune.cli.shared import check_model, check_page, check_table, show, show_table
from latentune.events import notice


def label(
    *,
    data: flags.Data,
    output: flags.TableOut = None,
    model: Annotated[Path | None, Option("--model", "-m", help="A model to start from. [default: pretrain]")] = None,
    save_model: Annotated[Path | None, Option(help="Keep the labeller here, for `classify` on later data.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page to look at.")] = None,
    group_column: Annotated[str | None, Option(help="Names replicates, which are held out together.")] = None,
    augment: flags.Views = None,
    network: flags.Network,
    reading: flags.Reading,
    training: flags.Training,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Label every unlabelled item from the labelled ones."""
    check_table(output, force, data, model, reading.labels)
    if save_model:
        check_model(save_model, force, model, data)
        for file in filter(None, (output, report)):
            if file.resolve().is_relative_to(save_model.resolve()):
                raise lt.LatentuneError(f"--save-model {save_model} would take the place of {file}. Keep them apart.")
    if report:
        check_page(report, force, data, model)
    asks_for_checkpoints = training.checkpoint_every or training.resume
    with one_run(
        output or save_model or (Path("labels") if asks_for_checkpoints else None), training, force
    ) as checkpoint:
        items = reading.load(data, training.seed, group_column=group_column)
        settings: dict[str, Any] = {"keep_model": bool(save_model), "augment": augment, "checkpoint": checkpoint}
        result = lt.label(items, model, **settings, **vars(network), **vars(training))
        if not torchrun.is_first():
            return
        if result.model and save_model:
            result.model.save(save_model, force)
        if output:
            from latentune.data.writing import write_table

            write_table(result.table, output, force)
    if report:
        result.report().save(report, force)
    written = {
        name: str(path) for name, path in {"output": output, "model": save_model, "report": report}.items() if path
    }
    text = "\n".join([str(result), *(f"Wrote {path}." for path in written.values())])
    if output:
        show(written | result.summary, json, text)
    elif json:
        show({**written, **result.summary, "rows": result.table.to_dict("records")}, json)
    else:
        show_table(result.table, None, force, json)
        notice(text)


VERBS = (label,)
