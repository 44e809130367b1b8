"""F1 for several codes an item: measuring it, and the thresholds that make it highest.

`truth` and `guesses` (n, K) say which of K codes each of n items has, and was given.
"""

from typing import Any

import numpy as np

from latentune.labelling.inference.intervals import TAIL, wilson
from latentune.messages import counted, with_interval

FEWEST_FOR_A_CODE, CODES_NAMED = 3, 3
RESAMPLES, MOST_RESAMPLED = 500, 2000
#: Wider than a Gaussian's 95%, since the deviation itself rests on few errors.
Z = 2.2
#: The F1 of a code that is seen fewer times than this is biased, by up to so much.
RARELY, RARE_BIAS = 5, 0.06
#: A code that is less likely is never given, however little else is known.
LOWEST_THRESHOLD = 0.2


def best_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """(K,), from the items' calibrated `probabilities` (N, K).

    The threshold that maximises the expected F1 is half of that F1 (Lipton et al., 2014). Each lies midway between
    that for all the codes together, which suits micro-F1, and its code's own, which suits macro-F1.
    """
    pooled = _half_best_f1(probabilities.reshape(-1, 1))
    return ((pooled + _half_best_f1(probabilities)) / 2).clip(min=LOWEST_THRESHOLD)


def _half_best_f1(probabilities: np.ndarray) -> np.ndarray:
    hits = -np.sort(-probabilities.astype(float), 0).cumsum(0)
    return (hits / (np.arange(1, len(hits) + 1)[:, None] + hits[-1])).max(0)


def f1_scores(
    truth: np.ndarray, guesses: np.ndarray, names: list[str], units: np.ndarray, bias: float = 0
) -> dict[str, Any]:
    """Micro- and macro-F1 with 95% intervals, and each code's figures. `units` (n,) number the independent items.

    The intervals are by Bayesian bootstrap, and no narrower than Wilson's for the hits among the hits and errors.
    They allow for a `bias` of that share of what F1 lacks of 1.
    Macro-F1 is over the codes that occur in either, and neither is defined if none does.
    """
    hits, errors = truth & guesses, truth ^ guesses
    occurs = (hits | errors).any(0)
    by_code = {name: _of_code(truth[:, at], guesses[:, at]) for at, name in enumerate(names) if occurs[at]}
    if not by_code:
        return dict.fromkeys(("micro_f1", "micro_f1_interval", "macro_f1", "macro_f1_interval")) | {"by_code": {}}
    hits, errors = hits[:, occurs], errors[:, occurs]
    micro, macro = float(_f1(hits.sum(), errors.sum())), float(_f1(hits.sum(0), errors.sum(0)).mean())
    distinct, units = np.unique(units, return_inverse=True)
    trials = (hits.sum() + errors.sum()) * len(distinct) / len(units)
    low, high = (2 * each / (1 + each) for each in wilson(micro / (2 - micro), trials))
    random = np.random.default_rng(0)
    weights = random.exponential(size=(RESAMPLES, MOST_RESAMPLED)).astype(np.float32)[:, units % MOST_RESAMPLED]
    drawn_hits, drawn_errors = weights @ hits, weights @ errors
    spread = np.quantile(_f1(drawn_hits.sum(1), drawn_errors.sum(1)), [TAIL, 1 - TAIL])
    low, high = min(low, spread[0]) - bias * (1 - micro), max(high, spread[1]) + bias * (1 - micro)
    # A rare code's few outcomes may all agree by luck, so each gets half a hit and half an error more.
    more_hits, more_errors = random.gamma(0.5, size=(2, *drawn_hits.shape))
    drawn = _f1(np.stack([drawn_hits, drawn_hits + more_hits]), np.stack([drawn_errors, drawn_errors + more_errors]))
    reach = Z * drawn.mean(2).std(1).max() + RARE_BIAS * np.mean(truth.sum(0)[occurs] < RARELY) + bias * (1 - macro)
    ends = np.clip([macro - max(reach, micro - low), macro + max(reach, high - micro)], 0, 1)
    return {
        "micro_f1": micro,
        "micro_f1_interval": np.clip([low, high], 0, 1).tolist(),
        "macro_f1": macro,
        "macro_f1_interval": ends.tolist(),
        "by_code": by_code,
    }


def _f1(hits: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return 2 * hits / (2 * hits + errors)


def _of_code(truth: np.ndarray, guesses: np.ndarray) -> dict[str, Any]:
    hits, items, given = (int(each.sum()) for each in (truth & guesses, truth, guesses))
    return {"items": items, "given": given, "right": hits, "f1": 2 * hits / (items + given)}


def constant_f1(truth: np.ndarray) -> float:
    """The best micro-F1 that can be had by giving every item the same codes."""
    return 2 * float(_half_best_f1(truth.mean(0)[:, None])[0])


def f1_in_words(scores: dict[str, Any], how: str) -> list[str]:
    """Of what `f1_scores` gave, which was "Estimated" or "Measured"."""
    if scores["micro_f1"] is None:
        return []
    micro, macro = (with_interval(scores[name], scores[f"{name}_interval"]) for name in ("micro_f1", "macro_f1"))
    lines = [f"{how} micro-F1: {micro}. Macro-F1, the mean over {counted(len(scores['by_code']), 'code')}: {macro}."]
    common = sorted((own["f1"], name) for name, own in scores["by_code"].items() if own["items"] >= FEWEST_FOR_A_CODE)
    hardest = [
        "{name!r} (F1 {f1:.0%}: found in {right:,} of {items:,}, and wrongly given to {wrong:,})".format(
            name=name, wrong=own["given"] - own["right"], **own
        )
        for f1, name in common[:CODES_NAMED]
        if f1 < 1 and (own := scores["by_code"][name])
    ]
    return [*lines, f"The hardest codes: {', '.join(hardest)}."] if hardest else lines
