"""A few sentences on a labelling, to paste into a paper's methods."""

from importlib.metadata import version
from typing import Any

from latentune.features import IMAGE_AND_TEXT, INPUTS, LEARNED, USED_COLUMNS, reading_items
from latentune.features.vision import Vision
from latentune.labelling.inference.sure import RISK
from latentune.labelling.model_with_head import ModelWithHead
from latentune.messages import counted, percent
from latentune.store.contents import frozen_models, last_name
from latentune.ui.report.targets import VIEWS
from latentune.ui.report.targets.view import View
from latentune.version import __version__

HEADS = {
    "ensemble": "an ensemble of semi-supervised classifiers",
    "stack": "a logistic regression that stacked kernel ridge regressions and other scores for each code",
    "regression": "a mixture of two Gaussian processes",
}
OWN_INPUTS = {
    "table": "the data's own columns",
    "vector": "the data's own values",
    "sound": "statistics of each sound's log-mel spectrogram",
    "image": "image descriptors, such as of colour and texture, that the labels chose",
}


def methods_of(model: ModelWithHead, has_shares: bool) -> str:
    """Of a model that holds a labeller."""
    record = model.predictor.record
    assert record
    summary = record.summary
    view = VIEWS[summary["target"]](model.predictor.target)
    head = HEADS.get(record.settings.get("head", "ensemble"), "fitted")
    checked = summary["check"]["checked"] if summary["check"] else 0
    sources = view.target.sources_in_words(summary, "labelled example")
    sentences = [
        f"We predicted the {view.predicted} of {summary['items'] + checked:,} items from {sources}, "
        f"with latentune {__version__} (PyTorch {version('torch')}, "
        f"scikit-learn {version('scikit-learn')}; seed {record.settings['seed']}).",
        *_coders(summary),
        *_batch(summary.get("batch")),
        f"The {view.learner} was {head}, on {_features(model, view)}.",
        *view.how(summary, _encoder_of_names(model)),
        *(_checked(summary, view) if summary["check"] else _unchecked(summary, view)),
    ]
    if has_shares:
        sentences.append(
            f"{view.estimated} by cross-prediction-powered inference from the same random sample (Zrnic and Candès, "
            "2024), with 95% intervals."
        )
    if record.agreement is not None:
        sentences.append(
            f"Those figures are for that {view.learner}, on the items that it was fitted on. The saved model is a "
            f"small network that was distilled from it, and gave {view.the_same} for "
            f"{percent(record.agreement)} of them."
        )
    return " ".join(sentences)


def _coders(summary: dict[str, Any]) -> list[str]:
    """A student keeps the figures, and nothing of who the coders were."""
    key, name = ("alpha", "Krippendorff's alpha") if summary.get("kappa") is None else ("kappa", "Cohen's kappa")
    if summary.get(key) is None:
        return []
    who, figure = "Several coders labelled some of the same items", f"{summary[key]:.2f}"
    if coders := summary["coders"]:
        who = f"{counted(coders['items'], 'item')} had labels from more than one of {len(coders['names'])} coders"
        if interval := coders[f"{key}_interval"]:
            figure += " (95% bootstrap interval {:.2f} to {:.2f})".format(*interval)
    return [f"{who}, and {name} was {figure}. A label was used where more than half of an item's coders agreed."]


def _batch(batch: dict[str, Any] | None) -> list[str]:
    if not batch:
        return []
    number, earlier = batch["number"], batch["earlier_examples"]
    sentence = f"The items were batch {number:,}, and {earlier:,} of the examples came from earlier batches."
    return [sentence, *[f"They had drifted from those: {batch['drift']}."] * bool(batch["drift"])]


def _encoder_of_names(model: ModelWithHead) -> str:
    own = model.predictor.featurisers.get(IMAGE_AND_TEXT)
    places = frozen_models(own.preprocessing.model_dump()) if isinstance(own, Vision) else []
    return " and ".join(map(last_name, places)) or "the same sentence encoder"


def _features(model: ModelWithHead, view: View) -> str:
    """All that the head reads."""
    config, featurisers = model.config, model.predictor.featurisers
    readers = [config.preprocessing, *(each.preprocessing for each in reading_items(featurisers).values())]
    encoders = dict.fromkeys(last_name(place) for each in readers for place in frozen_models(each.model_dump()))
    trained = "pretrained contrastively on the unlabelled items" if config.contrastive else "trained without labels"
    trained = "fine-tuned on labels" if config.fine_tuned else trained
    parts = [OWN_INPUTS[config.preprocessing.kind]] if config.preprocessing.kind in OWN_INPUTS else []
    parts += [f"the embeddings of {name}" for name in encoders]
    parts += ["the chosen columns of the sheet"] * (USED_COLUMNS in featurisers)
    if (view.always_reads_vae and LEARNED in featurisers) or INPUTS not in featurisers:
        parts.append(f"features of a variational autoencoder with {config.latents} latents, {trained}")
    return "; and on ".join(parts)


def _checked(summary: dict[str, Any], view: View) -> list[str]:
    check = summary["check"]
    sentences = [
        f"We labelled a random sample of {check['checked']:,} of those items, which did not train that {view.learner}.",
        view.measured(check),
    ]
    if check["skipped"]:
        sentences.append(f"Another {check['skipped']:,} items of that sample could not be labelled. {view.of_skipped}")
    if summary["sure"] and summary["promise"]:
        sentences.append(
            f"We accepted the {summary['sure']:,} predictions that were not outliers and had a confidence of "
            f"{percent(summary['sure_from'])} or more. By tests on that sample (Learn then Test; Angelopoulos et al., "
            f"2021), at least {percent(summary['promise'])} of those are correct, with {1 - RISK:.0%} confidence."
        )
    return sentences


def _unchecked(summary: dict[str, Any], view: View) -> list[str]:
    sentences = [f"The {view.target.quality} was not measured on a random sample."]
    return sentences + ([view.cross_validated(summary)] if view.headlines(summary) else [])
