"""The arguments and flags that verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from latentune import options

DATA_HELP = "A folder or .zip of images, an .npz or .npy, or digits, omniglot:SPLIT, dsprites or sprites."

Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
Model = Annotated[Path, Option("--model", "-m", help="A model folder.")]
ModelOut = Annotated[Path, Option("--output", "-o", help="The model folder to write.")]
TableOut = Annotated[
    Path | None,
    Option("--output", "-o", help="A .csv, .tsv, .xlsx or .parquet; else CSV on standard output."),
]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Labels = Annotated[Path | None, Option(help="A table with columns id and label, in place of the data's own.")]
LabelledFraction = Annotated[float | None, Option(help="Keep this share of each class's labels, chosen by --seed.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result on one machine.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]

Latents = Annotated[int | None, Option(help="Latent dimensions. [default: 64; 10 for disentangling]")]
Size = Annotated[int | None, Option(help="Resize images to this longer side. [default: their own, up to 64]")]
Arch = Annotated[options.Architecture | None, Option(help="The network. [default: suits the data]")]

Steps = Annotated[int | None, Option(help="Training steps. [default: suits the data's size]")]
Minutes = Annotated[float | None, Option(help="Train for this long, or until --steps if that comes first.")]
Precision = Annotated[options.Precision, Option(help="auto uses bf16 where the hardware has it.")]
BatchSize = Annotated[int | None, Option(help="Items a step.")]
LearningRate = Annotated[float | None, Option(help="The peak learning rate.")]
Schedule = Annotated[options.Schedule, Option(help="anneal warms the learning rate up, then lowers it to 0.")]
CheckpointEvery = Annotated[int | None, Option(metavar="STEPS", help="Keep the run's state in OUTPUT.checkpoint.")]
Resume = Annotated[bool, Option("--resume", help="Go on from OUTPUT.checkpoint.")]

Metrics = Annotated[str | None, Option(metavar="A,B", help="Factor metrics. [default: all that the data allow]")]
Representation = Annotated[options.Representation, Option(help="Score each posterior's mean, or a sample of it.")]
