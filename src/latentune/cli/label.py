"""`label`, the one command that does it all, and the verbs that help to give it good labels."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import torchrun
from latentune.cli import flags
from latentune.cli.running import one_run
from latentune.cli.shared import as_records, check_apart, check_model, check_page, check_table, show, show_table
from latentune.events import notice


def label(
    *,
    data: flags.Data,
    output: flags.TableOut = None,
    model: flags.StartFrom = None,
    save_model: Annotated[Path | None, Option(help="Save the labeller here, for `classify` on later data.")] = None,
    keep_examples: flags.KeepExamples = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page to look at.")] = None,
    group_column: flags.GroupColumn = None,
    hand_in: flags.HandIn,
    augment: flags.ContrastiveAugment = None,
    network: flags.Network,
    reading: flags.Reading,
    training: flags.Training,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Label every unlabelled item from the labelled ones."""
    from latentune.io.writers.folders import check_into
    from latentune.io.writers.tables import write_table

    check_table(output, force, data, model, reading.labels)
    check_apart(hand_in.into, model)
    if keep_examples and not save_model:
        raise lt.LatentuneError(
            "--keep-examples is about the saved labeller. Add --save-model FOLDER, or leave it out."
        )
    if save_model:
        check_model(save_model, force, model, data)
        for file in filter(None, (output, report, hand_in.into)):
            if file.resolve().is_relative_to(save_model.resolve()):
                raise lt.LatentuneError(f"--save-model {save_model} would take the place of {file}. Keep them apart.")
    if report:
        check_page(report, force, data, model)
    asks_for_checkpoints = training.checkpoint_every or training.resume
    with one_run(
        output or save_model or (Path("labels") if asks_for_checkpoints else None), training, force
    ) as checkpoint:
        items = reading.load(data, training.seed, group_column=group_column)
        if hand_in.into and torchrun.is_first():
            check_into(items, hand_in.into, force)
        settings: dict[str, Any] = {"keep_model": bool(save_model), "augment": augment, "checkpoint": checkpoint}
        settings |= {"full": hand_in.full, "sure": hand_in.sure, "reject": hand_in.reject}
        settings["keep_examples"] = keep_examples
        result = lt.label(items, model, **settings, **vars(network), **vars(training))
        if not torchrun.is_first():
            return
        if result.model and save_model:
            result.model.save(save_model, force)
        if output and hand_in.full:
            result.save_full(output, force)
        elif output:
            write_table(result.table, output, force)
    if hand_in.into:
        result.copy_into(hand_in.into, force=True)  # it was checked, and the table may have gone into it since
    if report:
        result.report().save(report, force)
    outputs = {"output": output, "model": save_model, "report": report, "into": hand_in.into}
    written = {name: str(path) for name, path in outputs.items() if path}
    text = "\n".join([str(result), *(f"Wrote {path}." for path in written.values())])
    if output:
        show(written | result.summary, json, text)
    elif json:
        show({**written, **result.summary, "rows": as_records(result.table)}, json)
    else:
        show_table(result.table, None, force, json)
        notice(text)


def suggest(
    *,
    data: flags.Data,
    output: flags.TableOut = None,
    count: Annotated[int, Option(help="How many items.")] = 10,
    check: Annotated[bool, Option("--check", help="Draw them at random, to measure the accuracy.")] = False,
    model: flags.StartFrom = None,
    augment: flags.ContrastiveAugment = None,
    network: flags.Network,
    reading: flags.Reading,
    training: flags.Training,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Choose the items to label next (active learning): a table of id, guess and reason."""
    check_table(output, force, data, model, reading.labels)
    items = reading.load(data, training.seed)
    with one_run(output, training, force) as checkpoint:
        settings: dict[str, Any] = {"count": count, "check": check, "augment": augment, "checkpoint": checkpoint}
        table = lt.suggest(items, model, **settings, **vars(network), **vars(training))
    show_table(table, output, force, json)


def audit(
    *,
    data: flags.Data,
    output: flags.TableOut = None,
    top: Annotated[int | None, Option(help="List just so many. [default: all that may be wrong]")] = None,
    model: flags.StartFrom = None,
    group_column: flags.GroupColumn = None,
    augment: flags.ContrastiveAugment = None,
    network: flags.Network,
    reading: flags.Reading,
    training: flags.Training,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """List the given labels that look wrong under cross-validation: id, label, suggested and score."""
    check_table(output, force, data, model, reading.labels)
    items = reading.load(data, training.seed, group_column=group_column)
    with one_run(output, training, force) as checkpoint:
        settings: dict[str, Any] = {"top": top, "augment": augment, "checkpoint": checkpoint}
        table = lt.audit(items, model, **settings, **vars(network), **vars(training))
    show_table(table, output, force, json)
    if table.empty:
        notice("No label looks wrong.")
