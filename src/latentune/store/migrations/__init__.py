"""Bringing an earlier release's config.json up to the current format."""

from typing import Any

from latentune.store.migrations import preprocessing


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    if config["format_version"] == 1:
        old = config["preprocessing"]
        config |= {"format_version": 2, "preprocessing": preprocessing.from_1(old)}
        config["preprocessing_in_format_1"] = preprocessing.key_in_format_1(old)
    if config["format_version"] == 2:
        old = config["preprocessing"]
        config |= {"format_version": 3, "preprocessing": preprocessing.from_2(old)}
        config["preprocessing_key"] = config.pop("preprocessing_in_format_1", None) or preprocessing.key_in_format_2(
            old
        )
    return config
