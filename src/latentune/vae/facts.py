"""What `info` says of a model. It is worked out from what is stored, so that no network need be built."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from latentune.data.items import describe_shape
from latentune.store.contents import FORMAT_VERSION, Contents
from latentune.vae.config import ModelConfig

#: The last parts of the names of a network's tensors that are not learned by gradient.
BUFFERS = {"background", "gain", "running_mean", "running_var", "num_batches_tracked"}


def fingerprint_of(config: ModelConfig, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(config.hashed_preprocessing.encode() + bytes([config.views]))
    for name, array in sorted(arrays.items()):
        if name.startswith(("vae.", "latent_map.")):
            digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:16]


def facts_of(contents: Contents) -> dict[str, Any]:
    config = ModelConfig.of(contents.model)
    arrays = contents.model.arrays
    preprocessing = config.preprocessing
    shape = preprocessing.input_shape
    learned = [name for name in arrays if name.startswith(("vae.", "head.")) and name.split(".")[-1] not in BUFFERS]
    predictor = contents.predictor.settings if contents.predictor else {}
    classes = list(predictor["target"]["classes"]) if predictor else []
    return {
        "format_version": FORMAT_VERSION,
        "takes": describe_shape((*shape[1:], shape[0])),
        **(preprocessing.describe() if preprocessing.kind == "table" else {}),
        **({"base": config.base} if config.base else {}),
        **config.model_dump(include={"architecture", "latents", "likelihood", "private", "views"}),
        "head": config.head.kind,
        "similarity": config.head.similarity,
        "decorrelated": "latent_map.matrix" in arrays,
        "parameters": sum(arrays[name].size for name in learned),
        **({"axis_names": config.axis_names} if config.axis_names else {}),
        "labeller": bool(predictor.get("record")),
        **({"predicts_by": predictor["head"]["kind"]} if predictor else {}),
        "holds_examples": predictor.get("holds_examples", False),
        "classes": len(classes),
        "class_names": classes,
        "fingerprint": fingerprint_of(config, arrays),
        "history": [step.model_dump(exclude={"curves"}) for step in config.history],
    }
