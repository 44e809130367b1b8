"""A summary in plain words: what was measured, on what, and what to do next."""

from latentune.labelling.batches.wording import batch_in_words
from latentune.labelling.coders import agreement_in_words
from latentune.labelling.encoders import OWN, SPECTRA
from latentune.labelling.inference.sure import RISK, fewest_checks
from latentune.labelling.targets import TARGETS
from latentune.labelling.targets.target import Summary
from latentune.messages import counted, percent, some_of

CLASSES_NAMED = 3
CHECKS_ADVISED = 100
HOW_TO_CHECK = f"label the {CHECKS_ADVISED} random items that `shares` draws, and give them as --checked"


def in_words(summary: Summary) -> str:
    """Of a labeller's."""
    if not summary["can_predict"]:
        return "Nothing can be labelled until there are more examples. `suggest` says which items to start with."
    target = TARGETS[summary["target"]]
    lines = [f"Labelled {summary['items']:,} items from {target.sources_in_words(summary, 'example')}."]
    lines += batch_in_words(summary.get("batch"), target) + agreement_in_words(summary, target)
    lines += _measured(summary) if summary["check"] else target.estimate_in_words(summary)
    if (
        summary["check"]
        and summary["accuracy_interval"]
        and summary["check"]["interval"][1] < summary["accuracy_interval"][0]
    ):
        lines.append("That is far less than your other labels suggest. See that each check has the right id and label.")
    if summary["columns"]:
        lines.append(f"The columns that matter most: {some_of(summary['columns'])}.")
    lines += _encoders(summary) + summary["caveats"]
    if summary["items"]:
        lines += _statuses(summary, "your held-out labels")
    for group in summary["new_classes"][:CLASSES_NAMED]:
        look_at = f" Look at {some_of(group['ids'])}." if group["ids"] else ""
        lines.append(f"{group['size']:,} novel items may be {target.cluster}.{look_at}")
    if summary["suspect"]:
        lines.append(f"Suspect (may be wrong): {summary['suspect']:,} of your labels. `audit` lists them, worst first.")
    return "\n".join(lines + _next_steps(summary) + summary["advice"])


def classified_in_words(summary: Summary) -> str:
    """Of a `Classification`'s."""
    if summary["check"]:
        return "\n".join(_measured(summary) + _statuses(summary, ""))
    advice = (
        f"The {TARGETS[summary['target']].quality} on these items has not been measured. To measure it, {HOW_TO_CHECK}."
    )
    return "\n".join([*_statuses(summary, "the model's own labels"), advice])


def _encoders(summary: Summary) -> list[str]:
    used, downloads = summary.get("encoders", [OWN]), summary.get("downloads", {})
    if used in ([OWN], []) and not downloads:
        return []
    words = {name: f"{name} ({size} MB, downloaded once)" for name, size in downloads.items()}
    words |= {OWN: "an encoder that was trained on them", SPECTRA: "their spectra"}
    unused = [f"Your labels gave no weight to {words[name]}." for name in downloads if name not in used]
    return [f"The items were read by {' and by '.join(words.get(name, name) for name in used)}.", *unused]


def _measured(summary: Summary) -> list[str]:
    target = TARGETS[summary["target"]]
    lines = target.check_in_words(summary)
    if skipped := summary["check"]["skipped"]:
        effect = "The interval allows for any answer to those, and for `sure` they count as errors"
        effect = "These figures say nothing of those" if "sure" in target.unusable else effect
        lines.append(f"You skipped {counted(skipped, 'item')} of the check. {effect}. Answer them if you can.")
    return lines


def _statuses(summary: Summary, evidence: str) -> list[str]:
    """`evidence` is what `sure` rests on without a check."""
    target = TARGETS[summary["target"]]
    usual = f"{target.usual_status.capitalize()}: {summary[target.usual_status]:,}."
    novel = f"Novel (unlike every {target.known}): {summary['novel']:,}."
    if "sure" in target.unusable:
        return [f"{usual} {novel}"]
    lines = [f"Sure: {summary['sure']:,}. {usual} {novel}"]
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
    elif summary.get("by_names") and summary["estimated_accuracy"] is None:
        lines.append("No item is sure, since no held-out label or check shows how often the names are right.")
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
    target = TARGETS[summary["target"]]
    is_open = summary[target.usual_status] or summary["novel"]
    command = "suggest --checked" if summary["check"] else "suggest"
    steps = [f"label the items that `{command}` picks, and run this again"] if is_open else []
    if not summary["check"]:
        steps.append(f"to measure the {target.quality}, {HOW_TO_CHECK}")
    return [f"Next, {'. Then, '.join(steps)}."] if steps else []
