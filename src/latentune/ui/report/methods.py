"""A few sentences on a labelling, to paste into a paper's methods."""

from importlib.metadata import version
from typing import Any

from latentune.features import IMAGE_AND_TEXT, USED_COLUMNS, reading_items
from latentune.features.vision import Vision
from latentune.labelling.inference.sure import RISK
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.targets import TARGETS
from latentune.messages import percent, with_interval
from latentune.store.contents import frozen_models, last_name
from latentune.version import __version__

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
    head = "an ensemble of semi-supervised classifiers" if summary["weights"] else "fitted"
    checked = summary["check"]["checked"] if summary["check"] else 0
    sources = TARGETS[summary["target"]].sources_in_words(summary, "labelled example")
    sentences = [
        f"We predicted the labels of {summary['items'] + checked:,} items from {sources}, "
        f"with latentune {__version__} (PyTorch {version('torch')}, "
        f"scikit-learn {version('scikit-learn')}; seed {record.settings['seed']}).",
        f"The classifier was {head}, on {_features(model)}.",
        *_by_names(model) * bool(summary.get("by_names")),
        *(_checked(summary) if summary["check"] else _unchecked(summary)),
    ]
    if has_shares:
        sentences.append(
            "Class shares were estimated by cross-prediction-powered inference from the same random sample (Zrnic "
            "and Candès, 2024), with 95% intervals."
        )
    if record.agreement is not None:
        sentences.append(
            "Those figures are for that classifier, on the items that it was fitted on. The saved model is a small "
            f"network that was distilled from it, and gave the same label for {percent(record.agreement)} of them."
        )
    return " ".join(sentences)


def _by_names(model: ModelWithHead) -> list[str]:
    own = model.predictor.featurisers.get(IMAGE_AND_TEXT)
    places = frozen_models(own.preprocessing.model_dump()) if isinstance(own, Vision) else []
    encoder = " and ".join(map(last_name, places)) or "the same sentence encoder"
    return [
        f"The classes' names and any descriptions were compared with the items by {encoder} (zero-shot "
        "classification). Those guesses were refined by soft k-means and label spreading, and the surest trained the "
        "classifier as pseudo-labels. No pseudo-label was used to estimate its accuracy."
    ]


def _features(model: ModelWithHead) -> str:
    """All that the head reads."""
    config, featurisers = model.config, model.predictor.featurisers
    readers = [config.preprocessing, *(each.preprocessing for each in reading_items(featurisers).values())]
    encoders = dict.fromkeys(last_name(place) for each in readers for place in frozen_models(each.model_dump()))
    trained = "pretrained contrastively on the unlabelled items" if config.contrastive else "trained without labels"
    trained = "fine-tuned on labels" if config.fine_tuned else trained
    parts = [OWN_INPUTS[config.preprocessing.kind]] if config.preprocessing.kind in OWN_INPUTS else []
    parts += [f"the embeddings of {name}" for name in encoders]
    parts += ["the chosen columns of the sheet"] * (USED_COLUMNS in featurisers)
    parts.append(f"features of a variational autoencoder with {config.latents} latents, {trained}")
    return "; and on ".join(parts)


def _checked(summary: dict[str, Any]) -> list[str]:
    check = summary["check"]
    sentences = [
        f"We labelled a random sample of {check['checked']:,} of those items, which did not train that classifier. It "
        f"predicted {check['right']:,} of them correctly, an accuracy of "
        f"{with_interval(check['accuracy'], check['interval'])}."
    ]
    if check["skipped"]:
        sentences.append(
            f"Another {check['skipped']:,} items of that sample could not be labelled. The interval allows for any "
            "outcome of those."
        )
    if summary["sure"] and summary["promise"]:
        sentences.append(
            f"We accepted the {summary['sure']:,} predictions that were not outliers and had a confidence of "
            f"{percent(summary['sure_from'])} or more. By tests on that sample (Learn then Test; Angelopoulos et al., "
            f"2021), at least {percent(summary['promise'])} of those are correct, with {1 - RISK:.0%} confidence."
        )
    return sentences


def _unchecked(summary: dict[str, Any]) -> list[str]:
    sentences = ["The accuracy was not measured on a random sample."]
    if summary["estimated_accuracy"] is not None:
        sentences.append(
            f"From the classifier's confidence and cross-validation on {summary['held_out']:,} of the examples, it was "
            f"estimated at {with_interval(summary['estimated_accuracy'], summary['accuracy_interval'])}."
        )
    return sentences
