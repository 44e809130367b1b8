"""Bringing an earlier release's config.json up to the current format."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

Config = dict[str, Any]


def _from_1(config: Config) -> Config:
    """Format 2 gives columns kinds, reads some cells otherwise, and pools a backbone otherwise.

    Stored posteriors name the old JSON.
    """
    old = config["preprocessing"]
    new = old | ({"of_format_1": True} if old["kind"] in ("table", "vector") else {})
    if old["kind"] == "backbone":
        new["pooling"] = "by shape"
    if old["kind"] == "table":
        new["features"] = list(map(_typed, old["features"]))
    return config | {"preprocessing": new, "preprocessing_in_format_1": to_json(old).decode()}


def _typed(feature: Config) -> Config:
    if categories := feature["categories"]:
        return {
            "kind": "binary" if len(categories) == 2 else "category",
            "name": feature["name"],
            "categories": categories,
        }
    return {"kind": "number", "name": feature["name"], "centre": feature["centre"], "scale": feature["scale"]}


#: From each format to the next.
MIGRATIONS: dict[int, Callable[[Config], Config]] = {1: _from_1}


def migrated(config: Config) -> Config:
    while (version := config["format_version"]) in MIGRATIONS:
        config = MIGRATIONS[version](config) | {"format_version": version + 1}
    return config
