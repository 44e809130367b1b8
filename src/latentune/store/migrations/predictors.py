"""The classes that a model of format 2 held within it, as a predictor that stands beside it."""

from typing import Any

import numpy as np

from latentune.store.contents import State

Settings = dict[str, Any]
Arrays = dict[str, np.ndarray]

#: Each member's name today, and the constants that were in the code.
MEMBERS: dict[str, Settings] = {
    "linear head": {"kind": "linear probe"},
    "telling columns": {"kind": "gaussian mixture"},
    "forest": {"kind": "forest", "local_axes": 8},
    "wide propagation": {"kind": "label propagation", "neighbours": 10},
    "far propagation": {"kind": "long-range propagation", "neighbours": 5},
    "smoothing": {"kind": "graph smoothing", "neighbours": 10},
}
FEATURISERS = {"measures": "image statistics"}
NOVELTY = {"weights": {"distance": 1.2, "doubt": 0.6, "range": 2.0, "floor": 0.03}}


def predictor_of_format_2(old: Settings, config: Settings, arrays: Arrays) -> State | None:
    """`config` is the model's in format 3."""
    if not old["classes"]:
        return None
    settings, own = _labeller(old, config, arrays) if old["labeller"] else _prototypes(old, arrays)
    return State(settings | {"target": {"kind": "class", "classes": old["classes"]}}, own)


def _under(arrays: Arrays, old: str, new: str) -> Arrays:
    return {new + name.removeprefix(old): array for name, array in arrays.items() if name.startswith(old)}


def _prototypes(old: Settings, arrays: Arrays) -> State:
    head = {"kind": "prototypes", "comparison": old["head"], "latents": old["latents"], "weights": {}}
    head["prototypes"] = {"gaussians": {}, "classes": len(old["classes"])}
    own = {f"head.prototypes.gaussians.{name}": arrays[f"prototypes.{name}"] for name in ("mean", "variance")}
    own |= {f"head.prototypes.{name}": arrays[f"prototypes.{name}"] for name in ("owners", "counts")}
    own |= {f"head.weights.{name.replace('.', '/')}": array for name, array in _under(arrays, "head.", "").items()}
    settings = {"featurisers": {"posteriors": {"kind": "posteriors"}}, "head": head, "record": None}
    return State(settings | {"holds_examples": bool(arrays["prototypes.counts"].min() < 2)}, own)


def _labeller(old: Settings, config: Settings, arrays: Arrays) -> State:
    labeller = old["labeller"]
    own = {"head.weights": arrays["labeller.weights"], "head.bias": arrays["labeller.bias"]}
    own["record.out_of_fold.probabilities"] = arrays["labeller.out_of_fold"]
    own |= _under(arrays, "labeller.novelty.", "novelty.")
    is_hidden = bool(config["contrastive"]) and not (config["fine_tuned"] or config["origin"])
    members, featurisers = {}, {}
    for classifier, space in labeller["members"]:
        member = MEMBERS.get(classifier, {"kind": classifier})
        name = FEATURISERS.get(space, space)
        key = f"{member['kind']} on {name}"
        members[key] = {"features": name, "classifier": dict(member)}
        featurisers[name] = {"kind": name} | ({"hidden": is_hidden} if name.endswith("features") else {})
        own |= _under(arrays, f"labeller.{classifier} on {space}.", f"head.members.{key}.classifier.")
        own |= _under(arrays, f"labeller.{space}.", f"index.{name}.")
    settings = {
        "featurisers": featurisers,
        "index": {name: {"lift": 1.0, "neighbours": 10} for name in featurisers},
        "head": {"kind": "ensemble", "members": members, "smoothing": 0.04},
        "novelty": dict(NOVELTY),
        "holds_examples": True,
        "record": {
            "settings": next(step["settings"] for step in reversed(old["history"]) if step["verb"] == "label"),
            "summary": labeller["summary"],
            "out_of_fold": {"ids": labeller["held_out_ids"], "labels": labeller["held_out_labels"]},
            "agreement": None,
        },
    }
    return State(settings, own)
