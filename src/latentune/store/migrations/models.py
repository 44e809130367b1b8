"""A model folder's contents, from each format to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from latentune.store.contents import FORMAT_VERSION, Contents, State
from latentune.store.migrations import preprocessing
from latentune.store.migrations.predictors import predictor_of_format_2

Settings = dict[str, Any]


def _from_1(contents: Contents) -> Contents:
    config, arrays = contents.model
    old = config["preprocessing"]
    changes = {
        "preprocessing": preprocessing.from_1(old),
        "preprocessing_in_format_1": preprocessing.key_in_format_1(old),
        "labeller": None,
    }
    return Contents(State(config | changes, arrays))


def _from_2(contents: Contents) -> Contents:
    """Format 3 keeps the predictor beside the model, and has settings for what format 2 read from the history."""
    old, arrays = contents.model
    key = old["preprocessing_in_format_1"]
    history = old["history"]
    trained = [step["verb"] for step in history if step["verb"] in ("pretrain", "finetune", "disentangle")]
    on_pairs = [step["settings"] for step in history if step["verb"] == "disentangle"]
    config = {name: old[name] for name in old if name not in ("classes", "labeller", "preprocessing_in_format_1")}
    config |= {
        "preprocessing": preprocessing.from_2(old["preprocessing"]),
        "preprocessing_key": key or preprocessing.key_in_format_2(old["preprocessing"]),
        "contrastive": _contrastive(history),
        "fine_tuned": trained[-1:] == ["finetune"],
        "may_take_adapter": bool(old["origin"]) and not history and not key,
        "divergence": on_pairs[-1]["divergence"] if on_pairs else "one-way",
    }
    config["seen_labels"] = _seen_labels(old, config["fine_tuned"], arrays.get("taught", np.empty(0, np.int64)))
    own = {name: array for name, array in arrays.items() if not name.startswith(("labeller.", "prototypes.", "taught"))}
    return Contents(State(config, own), predictor_of_format_2(old, config, arrays))


def _contrastive(history: list[Settings]) -> Settings | None:
    steps = [step for step in history if step["verb"] == "pretrain"]
    if not steps or (last := steps[-1])["settings"].get("objective") != "views":
        return None
    pairs = min(last["settings"]["batch_size"] // 2, last["items"])
    return {
        "augment": last["settings"]["augment"],
        "items": max(step["items"] for step in steps),
        "collapsed": bool(np.mean(last["curves"].get("matched", [0])[-2:]) < 1.5 / max(pairs, 2)),
    }


def _seen_labels(old: Settings, fine_tuned: bool, hashes: np.ndarray) -> Settings:
    seen = {"items": [f"{each % 2**64:016x}" for each in hashes.tolist()], "by_id": bool(len(hashes))}
    unrecorded = [step for step in old["history"] if step["verb"] == "finetune" and "labels" not in step["settings"]]
    if not unrecorded:
        return seen
    # Format 1 kept no hashes. Of its fine-tuning only the classes are known, and only until the next training.
    knows_classes = len(unrecorded) == 1 and fine_tuned and old["classes"] and not old["labeller"] and not len(hashes)
    return seen | ({"classes": old["classes"]} if knows_classes else {"any_label": True})


#: From each format to the next.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: _from_1, 2: _from_2}


def migrated(contents: Contents, version: int) -> Contents:
    for earlier in range(version, FORMAT_VERSION):
        contents = MIGRATIONS[earlier](contents)
    return contents


def has_checksums(version: int) -> bool:
    return version >= 3
