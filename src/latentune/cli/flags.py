"""The arguments and flags that verbs share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import latentune as lt
from latentune import options
from latentune.messages import notice

DATA_HELP = (
    "Images or sounds (a folder, .zip or sheet), a table, a video, an .npz or .npy, an .h5ad or 10x folder, or digits, "
    "omniglot:SPLIT, dsprites, shapes3d, mpi3d:KIND, smallnorb, cars3d, sprites."
)

Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
Model = Annotated[
    Path, Option("--model", "-m", help="A model folder, from a verb that trains or `label --save-model`.")
]
Encoder = Annotated[
    str | None, Option(metavar="FILE.py:CLASS", help="Your own encoder, to train or to open a model that has it.")
]
ModelOut = Annotated[Path, Option("--output", "-o", help="The model folder to write.")]
TableOut = Annotated[
    Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx or .parquet; else CSV on standard output.")
]
GroupColumn = Annotated[str | None, Option(help="Names groups that cross-validation holds out together.")]
KeepExamples = Annotated[bool, Option("--keep-examples", help="Save the exact head, even if it holds your rows.")]
Checked = Annotated[
    Path | None, Option(metavar="FILE", help="The id and true label of items drawn at random, as by suggest --check.")
]
Sure = Annotated[float, Option(metavar="P", help="The share of the sure items that must be right.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result on one machine.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:N or mps. auto is a CUDA GPU that works, or else cpu.")]
BatchSize = Annotated[int | None, Option(help="Items a step.")]
LearningRate = Annotated[float | None, Option(help="The peak learning rate.")]
Schedule = Annotated[options.Schedule, Option(help="anneal warms the learning rate up, then lowers it.")]
Precision = Annotated[options.Precision, Option(help="auto uses bf16 where the hardware has it.")]
Augment = Annotated[options.Augment, Option(help="characters adds quarter turns as new classes; photos mirrors.")]
ContrastiveAugment = Annotated[
    options.Augment | None,
    Option(help="For contrastive pretraining. mild never relights or mirrors. [default: suits the data]"),
]
KnownK = Annotated[bool, Option("--known-k", help="Tell the model how many factors changed.")]
Metrics = Annotated[str | None, Option(metavar="A,B", help="Factor metrics. [default: all that the data allow]")]
Representation = Annotated[options.Representation, Option(help="Score each posterior's mean, or a sample of it.")]


@dataclass(frozen=True)
class Reading:
    labels: Annotated[
        list[Path] | None, Option(help="A table of id and label, in place of the data's own. Repeat it for each coder.")
    ] = None
    labelled_fraction: Annotated[float | None, Option(help="Keep this share of each class's labels.")] = None
    id_column: Annotated[str | None, Option(help="A table's ids. [default: id, else the row number]")] = None
    label_column: Annotated[
        list[str] | None, Option(help="A table's labels, or repeated, a tick column for each code. [default: label]")
    ] = None
    sequence_column: Annotated[str | None, Option(help="Names each row's sequence. [default: sequence]")] = None
    drop_columns: Annotated[
        list[str] | None, Option("--drop-column", help="Leave a table's column out. Repeat it for each.")
    ] = None
    file_column: Annotated[
        str | None, Option(help="Names each row's image or sound. [default: a column of existing files]")
    ] = None
    use_columns: Annotated[
        list[str] | None, Option("--use-column", help="Beside files, predict from this column too. Repeat it for each.")
    ] = None
    skip_bad: Annotated[bool, Option("--skip-bad", help="Go on without the files that cannot be read.")] = False
    unlabelled: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A label that means none. Repeat it for each.")
    ] = None
    class_folder: Annotated[
        options.ClassFolder | None, Option(help="In nested folders, the one that names the class. [default: all]")
    ] = None
    text_columns: Annotated[
        list[str] | None, Option("--text-column", help="Read this column as text. Repeat it for each.")
    ] = None
    text_backbone: Annotated[
        str | None, Option(help="A sentence encoder, or ngrams. [default: one that suits the language]")
    ] = None
    counts: Annotated[bool, Option("--counts", help="The numeric columns are raw counts.")] = False
    transpose: Annotated[bool, Option("--transpose", help="The table has a column for each item.")] = False
    layer: Annotated[str | None, Option(help="Of an .h5ad: the layer to read, or raw. [default: X]")] = None
    encoding: Annotated[str | None, Option(help="Of a CSV that is not UTF-8, such as cp1251. [default: a guess]")] = (
        None
    )

    @property
    def tables(self) -> list[Path]:
        return self.labels or []

    def load(self, model: "lt.Model | None", source: str, seed: int = 0, **more: Any) -> "lt.Dataset":
        from latentune.io.loading import load_for

        return load_for(model, source, seed=seed, **vars(self), **more)

    def refuse_used_columns(self) -> None:
        options.refuse_unused("only the verbs that label predict from a sheet's columns", use_columns=self.use_columns)

    def refuse(self, reason: str) -> None:
        """Where there is no data to read."""
        options.refuse_unused(reason, **options.chosen(self))

    def refuse_labels(self, what: str) -> None:
        """The other flags about labels only say how the data is laid out, which holds for every verb."""
        options.refuse_unused(f"{what} reads no labels", labels=self.labels, labelled_fraction=self.labelled_fraction)
        self.refuse_used_columns()


@dataclass(frozen=True)
class HandIn:
    full: Annotated[bool, Option("--full", help="Give your own sheet back, with our columns at the right.")] = False
    sure: Sure = 0.9
    reject: Annotated[bool, Option("--reject", help="Leave the label of a novel item empty.")] = False
    into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy images or sounds into a folder for each class.")
    ] = None


@dataclass(frozen=True)
class Network:
    latents: Annotated[int | None, Option(help="Latent dimensions. [default: 64; 10 for disentangling]")] = None
    size: Annotated[
        int | None,
        Option(help="Resize images to this longer side. [default: up to 64; 32 for contrastive pretraining]"),
    ] = None
    arch: Annotated[options.Architecture | None, Option(help="The network. [default: suits the data]")] = None
    backbone: Annotated[
        str | None,
        Option(help="A Hugging Face vision or audio model; none downloads nothing. [default: auto for labels]"),
    ] = None


@dataclass(frozen=True)
class Training:
    steps: Annotated[int | None, Option(help="Training steps. [default: suits the data's size]")] = None
    minutes: Annotated[float | None, Option(help="Train for this long, or until --steps if that comes first.")] = None
    batch_size: BatchSize = None
    learning_rate: LearningRate = None
    schedule: Schedule = "anneal"
    seed: Seed = 0
    device: Device = "auto"
    precision: Precision = "auto"
    compile: Annotated[bool, Option("--compile", help="For long runs on a GPU: compile, with CUDA graphs.")] = False
    checkpoint_every: Annotated[
        int | None, Option(metavar="STEPS", help="Save to OUTPUT.checkpoint this often. [default: five minutes]")
    ] = None
    resume: Annotated[bool, Option("--resume", help="Go on from OUTPUT.checkpoint.")] = False


@dataclass(frozen=True)
class Pairing:
    pairs: Annotated[Path | None, Option(help="A table of two id columns, a row a pair.")] = None
    sequence: Annotated[bool, Option("--sequence", help="Pair frames or rows that are close in time.")] = False
    gap: Annotated[int | None, Option(help="For --sequence: the most steps between a pair. [default: 8]")] = None
    changed: Annotated[
        str | None, Option(metavar="K|random", help="How many factors differ in a pair. [default: 1 on a grid]")
    ] = None
    coin_flip: Annotated[
        bool, Option("--coin-flip", help="Change 1 factor or K by a coin flip, as disentanglement_lib does.")
    ] = False

    def settings(self) -> dict[str, Any]:
        return vars(self) | {
            "changed": int(self.changed) if self.changed and self.changed.isdecimal() else self.changed
        }


def open_models(paths: list[Path], device: str, encoder: str | None) -> list["lt.Model"]:
    """Those that were trained with the user's own encoder are given `encoder`."""
    from latentune.vae.training.settings import choose_device

    models = [lt.load_model(path, encoder).to(choose_device(device)) for path in paths]
    if not any(model.own_encoder for model in models):
        options.refuse_unused("it opens a model that was trained with your own encoder", encoder=encoder)
    return models


def open_model(path: Path, device: str, encoder: str | None) -> "lt.Model":
    return open_models([path], device, encoder)[0]


@dataclass(frozen=True)
class Using:
    """A model, and the data to use it on."""

    data: Data
    model: Model
    reading: Reading
    device: Device = "auto"
    encoder: Encoder = None

    def paths(self) -> list[str | Path | None]:
        return [self.data, self.model, *self.reading.tables]

    def open(self) -> "lt.Model":
        return self._opened

    @cached_property
    def _opened(self) -> "lt.Model":
        return open_model(self.model, self.device, self.encoder)

    def load(self, seed: int = 0) -> "lt.Dataset":
        self.reading.refuse_used_columns()
        return self.reading.load(self.open(), self.data, seed)


@dataclass(frozen=True)
class Run:
    """Data to train on, and how."""

    data: Data
    network: Network
    reading: Reading
    training: Training

    def settings(self) -> dict[str, Any]:
        return vars(self.network) | vars(self.training)


@dataclass(frozen=True)
class LabellingRun(Run):
    model: Annotated[
        Path | None, Option("--model", "-m", help="A model to start from, or a labeller to add to. [default: pretrain]")
    ] = None
    network_only: Annotated[bool, Option("--network-only", help="Use none of the labels of the -m labeller.")] = False
    augment: ContrastiveAugment = None
    target: Annotated[
        options.TargetName | None,
        Option(help="One class an item, several codes, or a number. [default: by the labels]"),
    ] = None
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="A table of label and description, or a list: needs no examples.")
    ] = None

    def paths(self) -> list[str | Path | None]:
        return [self.data, self.model, *self.reading.tables, self.classes]

    @cached_property
    def descriptions(self) -> dict[str, str] | None:
        from latentune.io.readers.checks import encoding_beside
        from latentune.io.readers.codebooks import read_codebook

        path = self.classes
        return read_codebook(path, encoding_beside(path, self.reading.encoding)) if path else None

    @cached_property
    def opened(self) -> "lt.Model | None":
        return None if self.model is None else lt.load_model(self.model)

    def load(self, **more: Any) -> "lt.Dataset":
        return self.reading.load(self.opened, self.data, self.training.seed, **more)

    def settings(self) -> dict[str, Any]:
        from latentune.labelling.model_with_head import predictor_of

        if self.opened and (predictor := predictor_of(self.opened)) and not predictor.record:
            notice(f"Only the network of {self.model} is used here. To label by its own classes, use `classify`.")
        own = {"model": self.opened, "augment": self.augment, "target": self.target, "classes": self.descriptions}
        return super().settings() | own | {"network_only": self.network_only}
