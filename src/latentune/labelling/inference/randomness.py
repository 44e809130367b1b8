"""Tests of whether a `sample` was drawn at random, by how its predictions differ from those of the `others`."""

import pandas as pd

#: A sample is refused if a random one would be so unlike the other items less often than this.
NOT_RANDOM = 1e-4


def differ(sample: pd.Series, others: pd.Series) -> bool:
    """In their distributions, by Kolmogorov and Smirnov's test."""
    from scipy.stats import ks_2samp  # slow to import, and not needed to load a model

    return bool(ks_2samp(sample, others, method="asymp").pvalue < NOT_RANDOM)


def unlike_in_confidence(sample: pd.DataFrame, others: pd.DataFrame) -> str:
    own, theirs = sample["confidence"], others["confidence"]
    if not differ(own, theirs):
        return ""
    return f"their median confidence is {own.median():.0%}, and the others' is {theirs.median():.0%}"


def unlike_in_guesses(sample: pd.DataFrame, others: pd.DataFrame) -> str:
    from scipy.stats import hypergeom  # slow to import, and not needed to load a model

    drawn, left = sample["label"].value_counts().align(others["label"].value_counts(), fill_value=0)
    tails = hypergeom.sf(drawn - 1, len(sample) + len(others), drawn + left, len(sample))
    if tails.min() * len(tails) >= NOT_RANDOM:
        return ""
    at = tails.argmin()
    return (
        f"{drawn.iloc[at] / len(sample):.0%} of them are guessed to be {drawn.index[at]!r}, and "
        f"{left.iloc[at] / len(others):.0%} of the others"
    )
