"""Whether her labels are enough. Only a random check can show that. Until one does, this says what is missing."""

from typing import Any, NamedTuple

from latentune.labelling.inference.sure import RISK, fewest_checks
from latentune.labelling.wording import CHECKS_ADVISED
from latentune.messages import counted, percent, some_of
from latentune.ui.review.standing import GUESSED, Standing

#: It is enough when at most these shares of the guesses are unsure, and novel. Some usual items always seem novel.
MOST_UNSURE, MOST_NOVEL = 0.05, 0.15
#: From this estimate on, half the usual check is likely to pass.
NEARLY_PERFECT = 0.98
#: A check is out of date once she has labelled this share of the items that it was drawn from.
MOST_LABELLED_SINCE = 0.2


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
    if len(work.labels) == work.items:
        return Advice("That is enough", "Every item has your own label.", "finish", is_enough=True)
    if waiting:
        return Advice("Finish the check", f"{counted(waiting, 'item')} of it still to answer.", "check")
    if standing.is_scoring:
        return Advice("One moment", "The model is catching up with the check.")
    if summary is None:
        return Advice("Not enough yet", "Guesses start once two classes have an example.")
    return _after_check(standing, summary, summary["check"]) if summary["check"] else _before_check(standing, summary)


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
    if estimate >= promise or percent(estimate) == percent(promise):
        why = f"The estimate is {percent(estimate)}, but only a random check can show that it holds."
        return Advice("It may be enough", why, "check", draw)
    why = (
        f"The estimate is {percent(estimate)}, short of {percent(promise)}. Go on while it rises. If it has levelled "
        "off, a check shows which of the guesses you can rely on."
    )
    return Advice("Not enough yet", why, "label", draw)


def _after_check(standing: Standing, summary: dict[str, Any], check: dict[str, Any]) -> Advice:
    work, counts, promise = standing.work, standing.counts, percent(summary["promise"])
    guessed = sum(counts[status] for status in GUESSED)
    since = work.examples - work.labels_at_draw
    if not guessed:
        return Advice("Answer the rest", "Only items that you skipped in the check are left.", "check")
    if since > MOST_LABELLED_SINCE * (since + guessed + len(work.check)):
        why = f"You have labelled {counted(since, 'item')} since it was drawn, so it may not speak for those left."
        return Advice("The check is out of date", f"{why} Let the model learn from it, and draw another.", "check")
    if counts["novel"] > MOST_NOVEL * guessed:
        why = f"{counted(counts['novel'], 'item')} of those left resemble no example. Label a few of them."
        return Advice("Not enough yet", why, "novel")
    if counts["unsure"] <= MOST_UNSURE * guessed:
        why = f"With {1 - RISK:.0%} confidence, at least {promise} of the {counts['sure']:,} sure guesses are right."
        if others := guessed - counts["sure"]:
            why += f" That leaves {counted(others, 'unsure or novel item')}."
        return Advice("That is enough", why, "finish", is_enough=True)
    if check["other_classes"]:
        why = f"The check found {some_of(check['other_classes'])}, of which the model has no example outside it."
        return Advice("A class is missing", f"{why} Label some, or let the model learn from the check.", "check")
    if check["skipped"]:
        why = f"You skipped {counted(check['skipped'], 'item')} of the check, and each counts as an error."
        return Advice("Answer the skipped items", why, "check")
    if check["more_checks"]:
        why = f"If they turn out as these did, about {percent(check['sure_after_more'])} of the guesses will be sure."
        return Advice("Check some more", why, "check", check["more_checks"])
    why = f"{counted(counts['unsure'], 'guess', 'guesses')} cannot be shown to be {promise} right."
    return Advice("Not enough yet", f"{why} Go on labelling: the check scores each new model without more work.")
