"""Whether her labels are enough. Only a random check can show that. Until one does, this says what is missing."""

from typing import Any, NamedTuple

from latentune.labelling.inference.sure import RISK, fewest_checks
from latentune.labelling.targets import TARGETS
from latentune.labelling.wording import CHECKS_ADVISED
from latentune.messages import counted, percent, some_of
from latentune.ui.review.standing import Standing

#: It is enough when at most these shares of the guesses are unsure, and novel. Some usual items always seem novel.
MOST_UNSURE, MOST_NOVEL = 0.05, 0.15
#: From this estimate on, half the usual check is likely to pass.
NEARLY_PERFECT = 0.98
#: A check is out of date once she has labelled this share of the items that it was drawn from.
MOST_LABELLED_SINCE = 0.2
#: The smallest check that says much about the size of the errors.
FEWEST_FOR_AN_ERROR = 30
#: An RMSE of so many times the MAE comes from a few large errors. Normal ones give 1.25.
SWOLLEN = 2


class Advice(NamedTuple):
    """`step` is the view to go to next, and `draw` how many items a check should draw there."""

    title: str
    why: str
    step: str = "label"
    draw: int = 0
    is_enough: bool = False


def advice_on(standing: Standing) -> Advice:
    work, summary = standing.work, standing.known.summary
    waiting = len(standing.waiting)
    if len(work.labels) == work.items and not work.unsettled:
        return Advice("That is enough", "Every item has your own label.", "finish", is_enough=True)
    if waiting:
        return Advice("Finish the check", f"{counted(waiting, 'item')} of it still to answer.", "check")
    if unsettled := len(work.unsettled):
        why = f"The coders differ on {counted(unsettled, 'item')}. Such items are often hard, so they teach the most."
        return Advice("Settle the disagreements", why, "settle")
    if standing.is_scoring:
        return Advice("One moment", "The model is catching up with the check.")
    if summary is None:
        return Advice("Not enough yet", f"Guesses start once {work.target.needs}.")
    if (check := summary["check"]) and (advice := _about_the_check(standing)):
        return advice
    if "sure" not in work.target.guessed:
        return _by_error(standing, summary)
    return _after_check(standing, summary, check) if check else _before_check(standing, summary)


def _by_error(standing: Standing, summary: dict[str, Any]) -> Advice:
    """No estimate is sure, and only she knows how large an error she can bear. So this never says "enough" itself."""
    check, left = summary["check"], standing.work.items - len(standing.work.labels)
    sizes = check or summary
    if sizes["rmse"] is None:
        return Advice("Not enough yet", "There are too few labels to estimate the error.")
    if check and check["skipped"]:
        why = f"You skipped {counted(check['skipped'], 'item')} of the check, so it may not speak for such items."
        return Advice("Answer the skipped items", why, "check")
    if check and check["checked"] < min(FEWEST_FOR_AN_ERROR, left):
        why = f"{counted(check['checked'], 'answer')} can say little of the error."
        return Advice("Check some more", why, "check", FEWEST_FOR_AN_ERROR - check["checked"])
    if not check and (suspect := standing.counts["suspect"]) and sizes["rmse"] > SWOLLEN * sizes["mae"]:
        why = f"A few large misses swell the error, and {counted(suspect, 'label')} of yours may be mistyped."
        return Advice("Look at the suspect labels", why, "suspect")
    if sizes["rmse"] >= sizes["baseline_rmse"]:
        return Advice("Not enough yet", "The guesses are no better than always guessing the mean.")
    if check:
        why = "The check has measured the error below. If you need a smaller one, go on: it scores each new model."
        return Advice("Enough, if this error will do", why, "finish")
    why = "Only you can say. Go on while the error falls. When it will do, a random check shows whether it holds."
    return Advice("Is the error small enough?", why, "label", min(FEWEST_FOR_AN_ERROR, left))


def _before_check(standing: Standing, summary: dict[str, Any]) -> Advice:
    estimate, promise = summary["estimated_accuracy"], summary["promise"]
    left = standing.work.items - len(standing.work.labels)
    draw = CHECKS_ADVISED // (2 if (estimate or 0) >= NEARLY_PERFECT else 1)
    draw = int(min(max(draw, fewest_checks(promise) if promise else 0), left))
    if estimate is None:
        return Advice("Not enough yet", "There are too few labels to estimate the accuracy.")
    if draw == left:
        return Advice(
            "Label the rest", f"Only {counted(left, 'item')} to go, which is no more than a check would take."
        )
    right = standing.work.target.right
    if estimate >= promise or percent(estimate) == percent(promise):
        why = f"About {percent(estimate)} of the guesses seem {right}, but only a random check can show that."
        return Advice("It may be enough", why, "check", draw)
    why = (
        f"About {percent(estimate)} of the guesses seem {right}, short of {percent(promise)}. Go on while "
        "that rises. If it has levelled off, a check shows which of the guesses you can rely on."
    )
    return Advice("Not enough yet", why, "label", draw)


def _guessed(standing: Standing) -> int:
    return sum(standing.counts[status] for status in standing.work.target.guessed)


def _about_the_check(standing: Standing) -> Advice | None:
    """If it does not speak for the items that are left."""
    work, counts, guessed = standing.work, standing.counts, _guessed(standing)
    since = work.examples - work.labels_at_draw
    if not guessed:
        return Advice("Answer the rest", "Only items that you skipped in the check are left.", "check")
    if since > MOST_LABELLED_SINCE * (since + guessed + len(work.check)):
        why = f"You have labelled {counted(since, 'item')} since it was drawn, so it may not speak for those left."
        return Advice("The check is out of date", f"{why} Let the model learn from it, and draw another.", "check")
    if counts["novel"] > MOST_NOVEL * guessed:
        why = f"{counted(counts['novel'], 'item')} of those left resemble no example. Label a few of them."
        return Advice("Not enough yet", why, "novel")
    return None


def _after_check(standing: Standing, summary: dict[str, Any], check: dict[str, Any]) -> Advice:
    counts, guessed, promise = standing.counts, _guessed(standing), percent(summary["promise"])
    if counts["unsure"] <= MOST_UNSURE * guessed:
        why = f"With {1 - RISK:.0%} confidence, at least {promise} of the {counts['sure']:,} sure guesses are right."
        if others := guessed - counts["sure"]:
            why += f" That leaves {counted(others, 'unsure or novel item')}."
        return Advice("That is enough", why, "finish", is_enough=True)
    if check["other_classes"]:
        why = f"The check found {some_of(check['other_classes'])}, of which the model has no example outside it."
        title = f"A {TARGETS[summary['target']].noun} is missing"
        return Advice(title, f"{why} Label some, or let the model learn from the check.", "check")
    if check["skipped"]:
        why = f"You skipped {counted(check['skipped'], 'item')} of the check, and each counts as an error."
        return Advice("Answer the skipped items", why, "check")
    if check["more_checks"]:
        why = f"If they turn out as these did, about {percent(check['sure_after_more'])} of the guesses will be sure."
        return Advice("Check some more", why, "check", check["more_checks"])
    why = f"{counted(counts['unsure'], 'guess', 'guesses')} cannot be shown to be {promise} right."
    return Advice("Not enough yet", f"{why} Go on labelling: the check scores each new model without more work.")
