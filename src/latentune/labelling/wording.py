"""A summary in plain words: what was measured, on what, and what to do next."""

from typing import Any

from latentune.labelling.inference.sure import RISK, fewest_checks
from latentune.labelling.summary import mostly_chosen
from latentune.messages import counted, some_of

CLASSES_NAMED = 3
CHECKS_ADVISED = 100
HOW_TO_CHECK = f"label the {CHECKS_ADVISED} random items that `shares` draws, and give them as --checked"
Summary = dict[str, Any]


def percent(share: float) -> str:
    """Only certainty is written as 100%."""
    return f"{share:.1%}".replace(".0%", "%") if 0.995 <= share < 1 else f"{share:.0%}"


def in_words(summary: Summary) -> str:
    """Of a labeller's."""
    if summary["classes"] < 2:
        return "Nothing can be labelled until two classes have an example. `suggest` says which items to start with."
    lines = ["Labelled {items:,} items from {examples:,} examples of {classes:,} classes.".format(**summary)]
    lines += _measured(summary["check"]) if summary["check"] else _estimated(summary)
    if summary["check"] and summary["check"]["interval"][1] < (summary["accuracy_interval"] or [0])[0]:
        lines.append("That is far less than your other labels suggest. See that each check has the right id and class.")
    if summary["columns"]:
        lines.append(f"The columns that matter most: {some_of(summary['columns'])}.")
    lines += summary["caveats"]
    if summary["items"]:
        lines += _statuses(summary, "your held-out labels")
    for group in summary["new_classes"][:CLASSES_NAMED]:
        look_at = f" Look at {some_of(group['ids'])}." if group["ids"] else ""
        lines.append(f"{group['size']:,} novel items may be a new class.{look_at}")
    if summary["suspect"]:
        lines.append(f"Suspect (may be wrong): {summary['suspect']:,} of your labels. `audit` lists them, worst first.")
    return "\n".join(lines + _next_steps(summary) + summary["advice"])


def classified_in_words(summary: Summary) -> str:
    """Of a `Classification`'s."""
    if summary["check"]:
        return "\n".join(_measured(summary["check"]) + _statuses(summary, ""))
    advice = f"The accuracy on these items has not been measured. To measure it, {HOW_TO_CHECK}."
    return "\n".join([*_statuses(summary, "the model's own labels"), advice])


def with_interval(share: float, interval: list[float]) -> str:
    return f"{percent(share)} (95% interval {percent(interval[0])} to {percent(interval[1])})"


def _estimated(summary: Summary) -> list[str]:
    if summary["estimated_accuracy"] is None:
        return []
    lines = [
        f"Estimated accuracy: {with_interval(summary['estimated_accuracy'], summary['accuracy_interval'])}, by "
        f"cross-validation on {summary['held_out']:,} of your labels. It covers only the known classes."
    ]
    if not mostly_chosen(summary["chosen"], summary["held_out"]):
        lines.append(
            "On the same labels, always guessing one class gets {baseline_accuracy:.0%}, and the nearest class "
            "average {centroid_accuracy:.0%}.".format(**summary)
        )
    return lines + _hardest(summary["by_class"], "held-out labels")


def _measured(check: Summary) -> list[str]:
    lines = [
        f"Measured accuracy: {with_interval(check['accuracy'], check['interval'])}. Of "
        f"{counted(check['checked'], 'item')} that you checked at random, {check['right']:,} had been guessed right. "
        "None of those labels was trained on.",
        *_hardest(check["by_class"], "checked items"),
    ]
    if check["skipped"]:
        lines.append(
            f"You skipped {counted(check['skipped'], 'item')} of the check. The interval allows for any answer to "
            "those, and for `sure` they count as errors. Answer them if you can."
        )
    if check["other_classes"]:
        lines.append(
            f"The checks found classes with no example, which count as errors: {some_of(check['other_classes'])}."
        )
    return lines


def _hardest(by_class: Summary, of_what: str) -> list[str]:
    missed = sorted((own["accuracy"], name, own["interval"]) for name, own in by_class.items() if own["accuracy"] < 1)
    named = (f"{name!r} ({recall:.0%}, from {low:.0%} to {high:.0%})" for recall, name, (low, high) in missed)
    hardest = ", ".join(list(named)[:CLASSES_NAMED])
    return [f"The hardest classes, with the share of their {of_what} predicted right: {hardest}."] if missed else []


def _statuses(summary: Summary, evidence: str) -> list[str]:
    """`evidence` is what `sure` rests on without a check."""
    lines = ["Sure: {sure:,}. Unsure: {unsure:,}. Novel (unlike every labelled class): {novel:,}.".format(**summary)]
    check, promise = summary["check"], percent(summary["promise"])
    if not summary["promise"]:
        return lines
    if check:
        return [*lines, _guarantee(summary), *_more_checks(summary)]
    if summary["sure"]:
        lines.append(
            f"An item is sure from a confidence of {percent(summary['sure_from'])}. By {evidence}, {promise} of those "
            "should be right, but only a random check can guarantee it."
        )
    elif not summary.get("drift"):
        lines.append(f"No item is sure: {evidence} show too little to promise that {promise} of any would be right.")
    return lines


def _guarantee(summary: Summary) -> str:
    check, promise = summary["check"], percent(summary["promise"])
    if summary["sure_from"] is not None:
        return (
            f"With {1 - RISK:.0%} confidence, at least {promise} of the sure items are right: each has a "
            f"confidence of {percent(summary['sure_from'])} or more, and {check['sure_right']:,} of the "
            f"{check['sure_checked']:,} such checks were right."
        )
    fewest = fewest_checks(summary["promise"])
    why = f", which takes at least {fewest:,} that are right" if check["checked"] < fewest < float("inf") else ""
    return f"No item is sure: the checks do not prove that {promise} of any would be right{why}."


def _more_checks(summary: Summary) -> list[str]:
    check = summary["check"]
    if check["more_checks"]:
        return [
            f"{check['more_checks']:,} more random checks would make about {check['sure_after_more']:.0%} of the other "
            "items sure, if they turn out as these did."
        ]
    if 3 * check["checked"] >= summary["sure"] + summary["unsure"] + summary["novel"]:
        return []
    narrower = f"{3 * check['checked']:,} more random checks would halve the accuracy's interval"
    return [f"{narrower}, but make few more items sure." if summary["unsure"] else f"{narrower}."]


def _next_steps(summary: Summary) -> list[str]:
    if not summary["items"]:
        return []
    is_open = summary["unsure"] or summary["novel"]
    command = "suggest --checked" if summary["check"] else "suggest"
    steps = [f"label the items that `{command}` picks, and run this again"] if is_open else []
    if not summary["check"]:
        steps.append(f"to measure the accuracy, {HOW_TO_CHECK}")
    return [f"Next, {'. Then, '.join(steps)}."] if steps else []
