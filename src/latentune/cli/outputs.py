"""Checking a verb's outputs before its work, and printing or writing its results after."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import machine
from latentune.cli import flags
from latentune.deferred import pd
from latentune.files import as_path
from latentune.messages import some_of


@dataclass(frozen=True)
class Out:
    """The flags of every verb that writes."""

    force: Annotated[bool, Option("--force", help="Replace an existing output.")] = False
    json: flags.Json = False

    def check_model(self, output: Path, *inputs: str | Path | None) -> None:
        from latentune.store.folder import check_model_output

        check_apart(output, *inputs)
        if machine.is_first():
            check_model_output(output, self.force)

    def check_table(self, output: Path | None, *inputs: str | Path | None) -> None:
        from latentune.io.writers.tables import check_table_output

        check_apart(output, *inputs)
        if output and machine.is_first():
            check_table_output(output, self.force)

    def check_page(self, output: Path, *inputs: str | Path | None) -> None:
        from latentune.ui.report.report import check_page_output

        check_apart(output, *inputs)
        if machine.is_first():
            check_page_output(output, self.force)

    def show_written(self, output: Path, count: int, what: str, **more: Any) -> None:
        show({"output": str(output), "items": count, **more}, self.json, f"Wrote {count:,} {what} to {output}.")

    def show_table(self, table: "pd.DataFrame", output: Path | None) -> None:
        from latentune.io.writers.tables import inert, write_table

        if output:
            write_table(table, output, self.force)
            self.show_written(output, len(table), "rows")
        elif self.json:
            show({"items": len(table), "rows": as_records(table)}, self.json)
        else:
            inert(table).to_csv(sys.stdout, index=False, lineterminator="\n")


def check_apart(output: Path | None, *inputs: str | Path | None) -> None:
    """Not even --force lets a verb write over what it reads."""
    for source in map(as_path, filter(None, inputs)):
        if not (output and source.exists()):
            continue
        # By the file itself, since two spellings may differ in case or pass through a link.
        upwards = [output.resolve(), *output.resolve().parents]
        shared = [place for place in upwards if place.exists() and place.samefile(source)]
        if not shared:
            continue
        # A new file may stand beside a folder's images, but nothing goes into a model.
        is_model = (source / "config.json").exists()
        if is_model or shared[0] == output.resolve() or (output.is_file() and _is_picture(output)):
            raise lt.LatentuneError(f"The output {output} is also an input, which is never changed. Choose another.")


def _is_picture(path: Path) -> bool:
    from latentune.io.readers.images import IMAGE_SUFFIXES

    return path.suffix.lower() in IMAGE_SUFFIXES


def show(facts: Mapping[str, Any], as_json: bool, text: str | None = None) -> None:
    if as_json:
        print(json.dumps(facts, default=str))
    elif text:
        print(text)
    else:
        width = max(map(len, facts))
        for name, value in facts.items():
            print(f"{name:<{width}}  {_readable(value)}")


def _readable(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, dict):
        return ", ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return ("; " if isinstance(value[0], dict) else " ").join(map(_readable, value))
    return some_of(value, 12) if isinstance(value, list) else str(value)


def as_records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """JSON has no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
