"""A model's preprocessing, from each format to the next."""

from typing import Any

from pydantic_core import to_json

Settings = dict[str, Any]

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


def from_1(old: Settings) -> Settings:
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


def from_2(old: Settings) -> Settings:
    """Format 3 stores how each column is parsed. These parsers leave that open, so each file still decides it."""
    new = {name: value for name, value in old.items() if name != "of_format_1"}
    parser = {"percent": "as written", "typed_numbers": "as text"} if old.get("of_format_1") else {}
    if old["kind"] == "vector":
        new["parsers"] = [parser] * len(old["centre"])
    if old["kind"] == "table":
        new["features"] = [
            each | {"parser": parser} if each["kind"] in ("number", "count") else each for each in old["features"]
        ]
    return new


def key_in_format_1(preprocessing: Settings) -> str:
    """The text that stood for it in a fingerprint, which stored posteriors and adapters still name."""
    return to_json(preprocessing).decode()


def key_in_format_2(preprocessing: Settings) -> str:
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
