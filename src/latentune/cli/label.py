"""`label`, the one command that does it all, and those that help to give it good labels, in a table or on a page."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import machine
from latentune.cli import flags
from latentune.cli.running import Out, as_records, beside, check_apart, one_run, show
from latentune.files import check_output, check_suffix, claimed
from latentune.messages import counted, notice, require_extra
from latentune.options import chosen, flag_of

#: The flags of `review` that a later `label` of its labels must not repeat.
NOT_REPEATED = ("labels", "labelled_fraction", "class_folder", "checkpoint_every", "resume")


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
    if hand_in.into:
        result.copy_into(hand_in.into, force=True)  # it was checked, and the table may have gone into it since
    if report:
        result.report().save(report, out.force)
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


def review(
    run: flags.LabellingRun,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv of your labels. One that exists is carried on.")
    ] = Path("labels.csv"),
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="[default: any free one]")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    sure: flags.Sure = flags.HandIn.sure,
    group_column: flags.GroupColumn = None,
) -> None:
    """Label a collection in the browser, from no labels to done."""
    for module in ("starlette", "uvicorn"):
        require_extra(module, "review")
    check_suffix(output, (".csv",), "the labels")
    check_apart(output, run.data, run.model, run.classes)
    check_output(output, force=True)
    with claimed(output):
        from latentune.labelling.names import spelt_as_in
        from latentune.ui.review.desk import Desk
        from latentune.ui.review.finishing import Finisher
        from latentune.ui.review.learner import Learner
        from latentune.ui.review.server import served
        from latentune.ui.review.store import Store

        # Without a checkpoint an interrupted run leaves nothing behind, and a finished one is in the cache.
        checkpoint = beside(output, "checkpoint") if run.training.checkpoint_every or run.training.resume else None
        labeller = lt.Labeller(sure=sure, checkpoint=checkpoint, **run.settings())
        labeller.awaits_examples = True
        items = run.load(group_column=group_column)
        store = Store(items, output, spelt_as_in(items, run.descriptions or {}))
        labeller.check_goes_on(items.with_labels([store.saved.labels.get(at, "") for at in range(len(items))]))
        learner = Learner(items, store, labeller)
        desk = Desk(items, store, learner, run.training.seed)
        own: dict[str, Any] = {"model": run.model, "group_column": group_column, "augment": run.augment}
        own |= {"classes": run.classes, "network_only": run.network_only or None}
        for group in (flags.HandIn(sure=sure), run.network, run.reading, run.training):
            own |= chosen(group, but=NOT_REPEATED)
        with served(desk, Finisher(desk, [run.data, *_typed(own)], run.training.seed), port) as address:
            print(f"Review at {address}", flush=True)
            print(f"Each label is saved to {output} at once. Press Ctrl-C to stop.", flush=True)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            try:
                learner.run()
            except KeyboardInterrupt:
                notice(f"Stopped, with {counted(sum(map(bool, store.saved.labels.values())), 'label')} in {output}.")


def _typed(values: dict[str, Any]) -> list[str]:
    """As they would be typed."""
    words = []
    for name, value in values.items():
        flag = flag_of(name)
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                words += [flag] if each is True else [flag, str(each)]
    return words
