"""Bringing an earlier release's config.json up to the current format."""

from collections.abc import Callable
from typing import Any

Config = dict[str, Any]


def _from_1(config: Config) -> Config:
    """Format 2 only adds the labeller, and the hashes of the labels that a model was taught."""
    return config | {"labeller": None}


#: From each format to the next.
MIGRATIONS: dict[int, Callable[[Config], Config]] = {1: _from_1}


def migrated(config: Config) -> Config:
    while (version := config["format_version"]) in MIGRATIONS:
        config = MIGRATIONS[version](config) | {"format_version": version + 1}
    return config
