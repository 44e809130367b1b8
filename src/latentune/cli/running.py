"""What surrounds a verb: checks on its outputs, its processes and checkpoints, and printing or writing its results."""

import ctypes
import functools
import json
import platform
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import machine
from latentune.cli import flags
from latentune.deferred import pd
from latentune.files import as_path, check_output, claimed
from latentune.messages import LatentuneError, notice, some_of

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings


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

    def check_labelled(self, output: Path | None, full: bool, *inputs: str | Path | None) -> None:
        """A table, or with --full perhaps a copy of single-cell data."""
        from latentune.io.writers.single_cell import is_h5ad

        if not (output and is_h5ad(output)):
            return self.check_table(output, *inputs)
        if not full:
            raise LatentuneError(f"{output} would be a copy of the data, with our columns in obs. Add --full.")
        check_apart(output, *inputs)
        if machine.is_first():
            check_output(output, self.force)

    def check_page(self, output: Path, *inputs: str | Path | None) -> None:
        from latentune.ui.report.report import check_page_output

        check_apart(output, *inputs)
        if machine.is_first():
            check_page_output(output, self.force)

    def show_written(self, output: Path, count: int, what: str, **more: Any) -> None:
        show({"output": str(output), "items": count, **more}, self.json, f"Wrote {count:,} {what} to {output}.")

    def show_table(self, table: "pd.DataFrame", output: Path | None, **more: Any) -> None:
        from latentune.io.writers.tables import inert, write_table

        if output:
            write_table(table, output, self.force)
            self.show_written(output, len(table), "rows", **more)
        elif self.json:
            show({"items": len(table), **more, "rows": as_records(table)}, self.json)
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
    from latentune.io.readers.files import IMAGE_SUFFIXES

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


def factor_lines(facts: Mapping[str, Any]) -> dict[str, str]:
    """For `show`: one for each group in a model's `facts`."""
    from latentune.store.card import group_in_words

    return {
        f"factor {group['axes'][0]}" + f" {group['name']!r}" * bool(group["name"]): group_in_words(group)
        for group in facts.get("groups", ())
    }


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


def beside(output: Path, ending: str) -> Path:
    return Path(f"{output if output.name else output.resolve()}.{ending}")


def on_ranks(verb: Callable[..., None], together: bool) -> Callable[..., None]:
    """Under torchrun, all the processes run the verb `together`, or else the first runs it alone."""

    @functools.wraps(verb)
    def run(**given: Any) -> None:
        if together and machine.processes() > 1:
            from latentune.vae.training.ranks import joined

            with joined():
                verb(**given)
        elif machine.is_first():
            verb(**given)

    return run


@contextmanager
def one_run(output: Path | None, training: flags.Training, force: bool) -> Iterator[Path | None]:
    """Yields the checkpoint's path, which a verb that trains several times numbers. Only success removes them."""
    if not output and (training.checkpoint_every or training.resume):
        raise LatentuneError("--checkpoint-every and --resume keep a checkpoint beside the output. Name one, with -o.")
    if not (output and machine.is_first()):
        yield output and beside(output, "checkpoint")
        return
    first = beside(output, "checkpoint")

    def existing(ending: str = "") -> list[Path]:
        pattern = re.compile(rf"{re.escape(first.name)}(-\d+)?{ending}")
        return sorted(path for path in first.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file())

    with claimed(output):
        earlier = [] if training.resume else existing()
        for path in earlier:
            if not force:
                raise LatentuneError(f"{path} holds an unfinished run. Add --resume, or --force to start again.")
            notice(f"Without --resume this run starts again. Until it ends, the old one is kept as {path}.old.")
            path.replace(f"{path}.old")
        try:
            yield first
        except LatentuneError as error:
            if existing() and not training.resume and not _diverged(error):
                raise LatentuneError(f"{error} The training so far is in {existing()[-1]}, for --resume.") from error
            raise
        except (KeyboardInterrupt, SystemExit):
            if existing():
                notice("To go on, run the same command with --resume.")
            raise
        else:
            for path in existing(r"(\.old)?"):
                path.unlink()
            earlier = []
        finally:
            for path in [] if existing() else earlier:  # this run failed with nothing to put in their place
                Path(f"{path}.old").replace(path)


def _diverged(error: LatentuneError) -> bool:
    """Resuming would only diverge again."""
    return any(isinstance(each, lt.TrainingDivergedError) for each in (error, error.__cause__))


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's large tensors back to the kernel, to fault them in again.

    It is a setting of the whole process, which a program may change and a library may not.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(TRIM_THRESHOLD, 512 * 2**20)
