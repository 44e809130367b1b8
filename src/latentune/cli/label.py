"""`label`, the one command that does it all, and those that help to give it good labels."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import machine
from latentune.cli import flags
from latentune.cli.running import Out, as_records, check_apart, one_run, show
from latentune.messages import notice


def label(
    hand_in: flags.HandIn,
    run: flags.LabellingRun,
    out: Out,
    output: flags.TableOut = None,
    checked: flags.Checked = None,
    save_model: Annotated[Path | None, Option(help="Save the labeller here, for `classify` on later data.")] = None,
    keep_examples: flags.KeepExamples = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page to look at.")] = None,
    group_column: flags.GroupColumn = None,
) -> None:
    """Label every unlabelled item from the labelled ones, or from the classes' names."""
    from latentune.io.writers.folders import check_into
    from latentune.io.writers.sheets import check_hand_in
    from latentune.io.writers.tables import write_table
    from latentune.labelling.targets import TARGETS, with_target

    out.check_labelled(output, hand_in.full, checked, *run.paths())
    check_apart(hand_in.into, run.model)
    if keep_examples and not save_model:
        raise lt.LatentuneError(
            "--keep-examples is about the saved labeller. Add --save-model FOLDER, or leave it out."
        )
    if save_model:
        out.check_model(save_model, run.model, run.data)
        for file in filter(None, (output, report, hand_in.into)):
            if file.resolve().is_relative_to(save_model.resolve()):
                raise lt.LatentuneError(f"--save-model {save_model} would take the place of {file}. Keep them apart.")
    if report:
        out.check_page(report, run.data, run.model)
    stem = output or save_model or (Path("labels") if run.training.checkpoint_every or run.training.resume else None)
    with one_run(stem, run.training, out.force) as checkpoint:
        items = run.load(group_column=group_column, checked=checked)
        arguments = run.settings()
        if hand_in.into and machine.is_first():
            arguments["target"] = with_target(items, run.target, run.descriptions)[1]
            TARGETS[arguments["target"]].refuse(into=hand_in.into)
            check_into(items, hand_in.into, out.force)
        check_hand_in(items.with_checks_as_labels(), output, hand_in.full, list(run.descriptions or ()))
        settings: dict[str, Any] = {"keep_model": bool(save_model), "keep_examples": keep_examples}
        settings |= {"full": hand_in.full, "sure": hand_in.sure, "reject": hand_in.reject}
        result = lt.label(items, checkpoint=checkpoint, **settings, **arguments)
        if not machine.is_first():
            return
        if result.model and save_model:
            result.model.save(save_model, out.force)
            if result.summary["batch"] and not keep_examples:
                notice(
                    f"{save_model} keeps no examples, so no later batch can be added. For that, add --keep-examples."
                )
        if output and hand_in.full:
            result.save_full(output, out.force)
        elif output:
            write_table(result.table, output, out.force)
        page = result.report() if report else None  # a table's VAE is trained only now, and needs the checkpoint
    if hand_in.into:
        result.copy_into(hand_in.into, force=True)  # it was checked, and the table may have gone into it since
    if page and report:
        page.save(report, out.force)
    outputs = {"output": output, "model": save_model, "report": report, "into": hand_in.into}
    written = {name: str(path) for name, path in outputs.items() if path}
    text = "\n".join([str(result), *(f"Wrote {path}." for path in written.values())])
    if output:
        show(written | result.summary, out.json, text)
    elif out.json:
        show({**written, **result.summary, "rows": as_records(result.table)}, out.json)
    else:
        out.show_table(result.table, None)
        notice(text)


def shares(
    run: flags.LabellingRun,
    out: Out,
    output: flags.TableOut = None,
    checked: flags.Checked = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Give the shares for each value of this column.")] = None,
    count: Annotated[int | None, Option(help="Without --checked: how many items to draw. [default: 100]")] = None,
) -> None:
    """Each class's share, corrected by a random check: label, share, low and high. With no check, draw one."""
    from latentune.io.readers.annotations import column_beside
    from latentune.io.readers.checks import encoding_beside, holds_our_guesses

    reading = run.reading
    out.check_table(output, checked, *run.paths())
    for path in reading.tables:
        if holds_our_guesses(path, reading.encoding):
            raise lt.LatentuneError(
                f"{path} looks like latentune's own guesses, and counting those misleads. Give your own labels."
            )
    items = run.load(checked=checked)
    groups = None
    if by and reading.labels:
        first = reading.labels[0]
        groups = column_beside(first, items, by, reading.id_column, encoding_beside(first, reading.encoding))
    settings: dict[str, Any] = {"model": run.opened, "augment": run.augment, "classes": run.descriptions}
    settings |= flags.Run.settings(run) | {"target": run.target, "network_only": run.network_only}
    with one_run(output, run.training, out.force) as checkpoint:
        table = lt.shares(items, by=by if groups is None else groups, count=count, checkpoint=checkpoint, **settings)
    is_small = "high" in table and table["high"].abs().max() < 0.01
    out.show_table(table if is_small else table.round(5), output)


def suggest(
    run: flags.LabellingRun,
    out: Out,
    output: flags.TableOut = None,
    count: Annotated[int, Option(help="How many items.")] = 10,
    check: Annotated[bool, Option("--check", help="Draw them at random, to measure the accuracy.")] = False,
    checked: Annotated[Path | None, Option(metavar="FILE", help="An earlier check, whose items are left out.")] = None,
) -> None:
    """Choose the items to label next (active learning): a table of id, guess and reason."""
    out.check_table(output, checked, *run.paths())
    items = run.load(checked=checked)
    with one_run(output, run.training, out.force) as checkpoint:
        table = lt.suggest(items, count=count, check=check, checkpoint=checkpoint, **run.settings())
    out.show_table(table, output)


def audit(
    run: flags.LabellingRun,
    out: Out,
    output: flags.TableOut = None,
    top: Annotated[int | None, Option(help="List just so many. [default: all that may be wrong]")] = None,
    group_column: flags.GroupColumn = None,
) -> None:
    """List the given labels that look wrong under cross-validation: id, label, suggested and score."""
    out.check_table(output, *run.paths())
    items = run.load(group_column=group_column)
    with one_run(output, run.training, out.force) as checkpoint:
        table = lt.audit(items, top=top, checkpoint=checkpoint, **run.settings())
    out.show_table(table, output, **table.attrs.get("summary", {}))
    if table.empty:
        notice("No label looks wrong.")
