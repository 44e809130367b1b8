"""A model folder's contents, from each format to the next: the model, its preprocessing, and its predictor."""

from collections.abc import Callable

import numpy as np
from pydantic_core import to_json

from latentune.store.cache import stamp_of
from latentune.store.contents import FORMAT_VERSION, Contents, Settings, State

#: What format 2 left out of a fingerprint, besides every `kind`.
DEFAULTS_OF_FORMAT_2: Settings = {
    **dict.fromkeys(("value_range", "farthest", "seen", "order")),
    **{name: [] for name in ("names", "cycles", "words", "levels")},
    "of_format_1": False,
    "left_out": {},
    "decoding": {},
    "ground": 255,
    "pooling": "own",
    "unit": "",
}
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
MEAN_OF_THE_FIRST_TOKENS: Settings = {"pooling": "mean", "long_texts": "cut"}
FEATURISERS = {"measures": "image statistics"}
SINCE_FORMAT_2 = {"check": None, "target": "class", "can_predict": True}
NOVELTY = {"weights": {"distance": 1.2, "doubt": 0.6, "range": 2.0, "floor": 0.03}}


def _from_1(contents: Contents) -> Contents:
    config, arrays = contents.model
    old = config["preprocessing"]
    changes = {
        "preprocessing": preprocessing_from_1(old),
        "preprocessing_in_format_1": _key_in_format_1(old),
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
        "preprocessing": preprocessing_from_2(old["preprocessing"]),
        "preprocessing_key": key or _key_in_format_2(old["preprocessing"]),
        "contrastive": _contrastive(history),
        "fine_tuned": trained[-1:] == ["finetune"],
        "may_take_adapter": bool(old["origin"]) and not history and not key,
        "divergence": on_pairs[-1]["divergence"] if on_pairs else "one-way",
        "reads_sequences": bool(on_pairs) and on_pairs[-1].get("pairs") == "sequence",
    }
    config["seen_labels"] = _seen_labels(old, config["fine_tuned"], arrays.get("taught", np.empty(0, np.int64)))
    own = {name: array for name, array in arrays.items() if not name.startswith(("labeller.", "prototypes.", "taught"))}
    return Contents(State(config, own), _predictor_from_2(old, config, arrays))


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


def preprocessing_from_1(old: Settings) -> Settings:
    """Format 2 gives columns kinds, reads some cells otherwise, and pools a backbone otherwise."""
    new = old | ({"of_format_1": True} if old["kind"] in ("table", "vector") else {})
    if old["kind"] == "backbone":
        new["pooling"] = "by shape"
    if old["kind"] == "table":
        new["features"] = list(map(_typed, old["features"]))
    return new


def _typed(feature: Settings) -> Settings:
    if categories := feature["categories"]:
        return {
            "kind": "binary" if len(categories) == 2 else "category",
            "name": feature["name"],
            "categories": categories,
        }
    return {"kind": "number", "name": feature["name"], "centre": feature["centre"], "scale": feature["scale"]}


def preprocessing_from_2(old: Settings) -> Settings:
    """Format 3 stores how each column is parsed. These parsers leave that open, so each file still decides it.

    It also shows a backbone the whole picture, and runs a text encoder as that declares and on the whole text.
    """
    new = {name: value for name, value in old.items() if name != "of_format_1"}
    parser = {"percent": "as written", "typed_numbers": "as text"} if old.get("of_format_1") else {}
    if old["kind"] == "vector":
        new["parsers"] = [parser] * len(old["centre"])
    if old["kind"] == "backbone":
        new |= {"framing": "centre", "value_range": "each array's"}
    if old["kind"] == "table":
        added = {"number": {"parser": parser}, "count": {"parser": parser}, "text": MEAN_OF_THE_FIRST_TOKENS}
        new["features"] = [each | added.get(each["kind"], {}) for each in old["features"]]
    return new


def _key_in_format_1(preprocessing: Settings) -> str:
    """The text that stood for it in a fingerprint, which stored posteriors and adapters still name."""
    return to_json(preprocessing).decode()


def _key_in_format_2(preprocessing: Settings) -> str:
    return to_json(_without_defaults(preprocessing)).decode()


def _without_defaults(settings: Settings) -> Settings:
    kept = {}
    for name, value in settings.items():
        if name == "features":
            value = list(map(_without_defaults, value))
        elif name == "decoding":
            value = _without_defaults(value)
        if name != "kind" and value != DEFAULTS_OF_FORMAT_2.get(name, ...):
            kept[name] = value
    return kept


def _predictor_from_2(old: Settings, config: Settings, arrays: Arrays) -> State | None:
    """The classes that the model held within it, as a predictor beside it. `config` is the model's in format 3."""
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


def _thresholds(out_of_fold: np.ndarray, truth: np.ndarray) -> Arrays:
    """Format 2 asked no evidence for `sure`. A promise stands if ten held-out labels were as confident, and kept it."""
    promises = np.arange(100) / 100
    is_sure = out_of_fold.max(1) >= promises[:, None]
    right = (is_sure & (out_of_fold.argmax(1) == truth)).sum(1)
    is_kept = (promises == 0) | ((is_sure.sum(1) >= 10) & (right >= promises * is_sure.sum(1)))
    confidences = np.where(is_kept, promises, 2.0)
    return {"record.thresholds.promises": promises, "record.thresholds.confidences": confidences}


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
    width = len(own[f"index.{next(iter(featurisers))}.centre"])
    own |= {"shift.weights": np.full(width, 1 / width, np.float32), "shift.missing": np.zeros(width, np.float32)}
    truth = np.array([old["classes"].index(name) for name in labeller["held_out_labels"]], int)
    own |= _thresholds(arrays["labeller.out_of_fold"], truth)
    held_out = zip(labeller["held_out_ids"], labeller["held_out_labels"], strict=True)
    hashes = [f"{stamp_of(*each) % 2**64:016x}" for each in held_out]
    settings = {
        "featurisers": featurisers,
        "index": {name: {"lift": 1.0, "neighbours": 10} for name in featurisers},
        "head": {"kind": "ensemble", "members": members, "smoothing": 0.04},
        "novelty": dict(NOVELTY),
        "shift": {"usual_emptiness": 0.0, "emptiness_power": 0.0, "novelty_loss": 0.0},
        "holds_examples": True,
        "record": {
            "settings": next(step["settings"] for step in reversed(old["history"]) if step["verb"] == "label"),
            "summary": labeller["summary"] | {"promise": labeller["summary"]["sure_from"], **SINCE_FORMAT_2},
            "thresholds": {},
            "seen_labels": {"items": hashes, "by_id": True},
            "out_of_fold": {"ids": labeller["held_out_ids"], "labels": labeller["held_out_labels"]},
            "agreement": None,
        },
    }
    return State(settings, own)
