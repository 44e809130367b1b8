"""The command line: a thin skin on the Python functions. Heavy imports wait until a verb runs."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from latentune import cores, machine
from latentune.cli import apply, label, measure, review, train
from latentune.cli.parsing import Command, spread_out
from latentune.cli.running import keep_freed_memory, on_ranks
from latentune.messages import LatentuneError, listening, printed
from latentune.version import __version__

#: At Python's usual 700, a fifth of the time that the imports take goes to searching them for garbage.
OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Train a VAE once, then adapt it: to label from a few examples, to search, and to give readable axes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
VERBS: list[Callable[..., None]] = [
    *(measure.demo, label.label, label.suggest, label.audit, label.shares, review.review),
    *(train.pretrain, train.finetune, apply.classify, apply.search, train.decorrelate),
    *(train.disentangle, apply.changes, measure.report, apply.axes, apply.embed, apply.generate),
    *(measure.info, measure.evaluate, measure.score, apply.export, measure.reproduce, measure.bench),
]
SHARED_AMONG_RANKS = (label.label, train.pretrain, train.finetune, train.disentangle, train.decorrelate)
for verb in VERBS:
    app.command(cls=Command)(spread_out(on_ranks(verb, together=verb in SHARED_AMONG_RANKS)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"latentune {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="latentune")
    finally:
        try:
            sys.stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else Python tries again as it exits
            if not isinstance(error, BrokenPipeError):
                raise OSError(error.errno, error.strerror, "standard output") from error


def main(arguments: list[str] | None = None) -> None:
    keep_freed_memory()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares a last search for garbage through every imported library
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # Windows would use its code page for a pipe
    with warnings.catch_warnings(), listening(printed), cores.shared():
        seen: set[str] = set()

        def show_once(message: Warning | str, *_: object) -> None:
            if str(message) not in seen and machine.is_first():
                seen.add(str(message))
                print(f"Warning: {message}", file=sys.stderr)

        warnings.showwarning = show_once  # type: ignore[assignment]
        # An exception, where the default is sudden death, so that scratch files are removed.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            _run(arguments)
        except LatentuneError as error:
            _fail(str(error))
        except OSError as error:
            place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            _fail(f"{place}{error.strerror or error}.")
        except MemoryError:
            _fail("There is not enough memory. Give less data, or a smaller --size, --latents or --batch-size.")
        finally:
            signal.signal(signal.SIGTERM, before)
