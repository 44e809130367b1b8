"""`export`."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from latentune.errors import LatentuneError, require_extra
from latentune.events import notice
from latentune.files import PathLike, atomically, check_output, check_suffix
from latentune.preprocessing import Preprocessing
from latentune.vae.loading import load_model
from latentune.vae.model import Model
from latentune.vae.training.hardware import seeded

TOLERANCE = 1e-3


class _Graph(nn.Module):
    """From `x`, as `export` describes it, to the outputs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.classifies = bool(model.committee or (model.prototypes and not model.config.head.monte_carlo))

    def example(self, count: int) -> Tensor:
        with seeded(count):
            return self.model.config.preprocessing.examples(count)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        model = self.model
        items = model.config.preprocessing.encode(x)
        own = model.vae.encoder(items)
        own = model.latent_map.marginals(own) if model.latent_map else own
        if not self.classifies:
            return own.mean, own.variance
        return own.mean, own.variance, model.probabilities(items)


@contextmanager
def _tracing() -> Iterator[None]:
    """A distribution that checks its arguments branches on their values, which no graph can hold."""
    law = torch.distributions.Distribution
    checks = law._validate_args
    law.set_default_validate_args(False)
    try:
        yield
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise LatentuneError(f"This model's encoder cannot be written as ONNX: {cause}") from error
    finally:
        law.set_default_validate_args(checks)


def _described(preprocessing: Preprocessing) -> dict[str, Any]:
    """Every column has these keys whatever its kind, so that a program can read them all alike."""
    described = preprocessing.model_dump()
    if "features" in described:
        described["features"] = [
            {"centre": 0.0, "scale": 1.0, "categories": []} | each for each in described["features"]
        ]
    return described


def export(model: Model | PathLike, path: PathLike, *, force: bool = False) -> dict[str, Any]:
    """Writes the encoder, and the classifier if the model knows classes, as ONNX. onnxruntime checks the file.

    The input `x` is images (n, C, H, W) from 0 to 1, or rows (n, D) in the data's units. In a table's rows a
    category is its place in the column's list, a date is days since 1970, a text is its embedding, counts come last,
    and NaN is missing. The outputs are `mean`, `variance` and `probabilities`.
    The file's metadata lists the classes and the preprocessing.
    """
    check_suffix(path, (".onnx",), "ONNX")
    check_output(path, force)
    onnxruntime, _ = require_extra("onnxruntime", "onnx"), require_extra("onnxscript", "onnx")
    graph = _Graph(deepcopy(load_model(model)).cpu()).eval()
    config, outputs = graph.model.config, ["mean", "variance", "probabilities"][: 2 + graph.classifies]
    if config.base:
        notice(f"The frozen encoder is not exported: the input is the features of {config.base}.")
    for feature in getattr(config.preprocessing, "features", ()):
        if feature.kind == "text":
            notice(f"The input for '{feature.name}' is its {feature.cell_width} numbers by {feature.encoder}.")
    if config.classes and not graph.classifies:
        notice("The Monte Carlo classifier is not exported, only the encoder.")
    notice("Exporting.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad(), _tracing():
        warnings.simplefilter("ignore")
        shapes = {"x": {0: torch.export.Dim("n")}}
        program = torch.onnx.export(
            graph,
            (graph.example(3),),
            input_names=["x"],
            dynamic_shapes=shapes,
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this installation
            for value in node.outputs:
                value.name = f"inner_{value.name}"  # the exporter names values after operations, such as mean
        for value, name in zip(program.model.graph.outputs, outputs, strict=True):
            value.name = name
        facts = {"classes": json.dumps(config.classes), "preprocessing": json.dumps(_described(config.preprocessing))}
        program.model.metadata_props.update(facts)
        with atomically(path) as staged:
            program.save(staged, external_data=False)
            session, x = onnxruntime.InferenceSession(str(staged), providers=["CPUExecutionProvider"]), graph.example(5)
            pairs = zip(session.run(None, {"x": x.numpy()}), graph(x), strict=True)
            error = float(np.max([(abs(theirs - ours.numpy()) / (1 + abs(theirs))).max() for theirs, ours in pairs]))
            if not error < TOLERANCE:
                raise LatentuneError(
                    f"onnxruntime's results differ from the model's by {error:.1g}. Nothing was written."
                )
    return {"output": str(path), "input_shape": list(x.shape[1:]), "outputs": outputs, "largest_difference": error}
