"""Writing a model's encoder and its predictor as one ONNX graph."""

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

from latentune.features import reading_items, vectors_of
from latentune.files import PathLike, atomically
from latentune.labelling.features import Features
from latentune.labelling.heads.prototypes import PrototypeHead
from latentune.labelling.model_with_head import predictor_of
from latentune.labelling.targets import name_of
from latentune.messages import LatentuneError, notice, require_extra
from latentune.preprocessing import Preprocessing
from latentune.store.card import HOLDS_EXAMPLES
from latentune.store.contents import last_name, with_places
from latentune.vae.model import Model
from latentune.vae.training.settings import seeded

TOLERANCE = 1e-3


class _Graph(nn.Module):
    """From `x`, as `export` describes it, and from what any featurisers read for themselves, to the outputs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.predictor = predictor_of(model)
        if self.predictor and isinstance(self.predictor.head, PrototypeHead) and model.config.head.monte_carlo:
            notice("The Monte Carlo classifier is not exported, only the encoder.")
            self.predictor = None
        self.readers = reading_items(self.predictor.featurisers if self.predictor else {})
        #: By the name of the graph's input.
        self.preprocessings: dict[str, Preprocessing] = {"x": model.config.preprocessing}
        self.preprocessings |= {name.replace(" ", "_"): each.preprocessing for name, each in self.readers.items()}

    def examples(self, count: int) -> list[Tensor]:
        with seeded(count):
            return [preprocessing.examples(count) for preprocessing in self.preprocessings.values()]

    def forward(self, given: list[Tensor]) -> tuple[Tensor, ...]:
        model = self.model
        items, *others = (each.encode(x) for each, x in zip(self.preprocessings.values(), given, strict=True))
        own = model.vae.encoder(items)
        own = model.latent_map.marginals(own) if model.latent_map else own
        if not self.predictor:
            return own.mean, own.variance
        vectors = vectors_of(self.predictor.featurisers, model, items, dict(zip(self.readers, others, strict=True)))
        features = Features.of(vectors, self.predictor.index)
        return own.mean, own.variance, self.predictor.predict_proba(features)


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
    described = with_places(preprocessing.model_dump(), last_name)
    if "features" in described:
        described["features"] = [
            {"centre": 0.0, "scale": 1.0, "categories": []} | each for each in described["features"]
        ]
    return described


def write_onnx(model: Model, path: PathLike) -> dict[str, Any]:
    """The file is kept only if onnxruntime gives the same results as torch."""
    onnxruntime = require_extra("onnxruntime", "onnx")
    require_extra("onnxscript", "onnx")
    graph = _Graph(deepcopy(model).cpu()).eval()
    outputs = ["mean", "variance", *([graph.predictor.target.output_name] if graph.predictor else [])]
    holds_examples = bool(graph.predictor and graph.predictor.holds_examples)
    for name, preprocessing in graph.preprocessings.items():
        _mention_input(name, preprocessing)
    notice("Exporting.")
    program = _traced(graph, outputs)
    predictor = predictor_of(model)
    facts = {
        "classes": predictor.target.classes if predictor else (),
        "target": predictor and {"kind": name_of(predictor.target), **predictor.target.state().settings},
        "preprocessing": _described(model.config.preprocessing),
        "holds_examples": holds_examples,
        "groups": [group.model_dump() for group in model.groups],
    }
    facts |= {name: _described(each) for name, each in graph.preprocessings.items() if name != "x"}
    program.model.metadata_props.update({name: json.dumps(fact) for name, fact in facts.items()})
    program.model.doc_string = HOLDS_EXAMPLES if holds_examples else None
    given = graph.examples(5)
    inputs = {name: x.numpy() for name, x in zip(graph.preprocessings, given, strict=True)}
    with atomically(path) as staged, torch.no_grad():
        program.save(staged, external_data=False)
        session = onnxruntime.InferenceSession(str(staged), providers=["CPUExecutionProvider"])
        pairs = zip(session.run(None, inputs), graph(given), strict=True)
        error = float(np.max([(abs(theirs - ours.numpy()) / (1 + abs(theirs))).max() for theirs, ours in pairs]))
        if not error < TOLERANCE:
            raise LatentuneError(f"onnxruntime's results differ from the model's by {error:.1g}. Nothing was written.")
    if holds_examples:
        notice(f"{path} keeps the model's examples. {HOLDS_EXAMPLES}")
    written = {"output": str(path), "input_shape": list(given[0].shape[1:]), "inputs": list(inputs), "outputs": outputs}
    return written | {"largest_difference": error, "holds_examples": holds_examples}


def _mention_input(name: str, preprocessing: Preprocessing) -> None:
    if source := preprocessing.features_by:
        how = " `Model.as_seen` gives them." * (name == "x")
        notice(f"The input '{name}' is the items' features by {source}, which the graph does not compute.{how}")
    for feature in getattr(preprocessing, "features", ()):
        if feature.kind == "text":
            notice(f"The input for '{feature.name}' is its {feature.cell_width} numbers by {feature.encoder}.")


def _traced(graph: _Graph, outputs: list[str]) -> "torch.onnx.ONNXProgram":
    for logger in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    given, names = graph.examples(3), list(graph.preprocessings)
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _tracing():
        graph(given)  # so that whatever is built on first use is not built while tracing
        shapes = {"given": [{0: torch.export.Dim("n")}] * len(given)}
        program = torch.onnx.export(
            graph, (given,), input_names=names, dynamic_shapes=shapes, dynamo=True, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
        for value in node.outputs:
            value.name = f"inner_{value.name}"  # the exporter names values after operations, such as mean
    for value, name in zip(program.model.graph.outputs, outputs, strict=True):
        value.name = name
    return program
