"""A few sentences on a labelling, to paste into a paper's methods."""

from importlib.metadata import version
from typing import Any

from latentune.labelling.inference.sure import RISK
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.wording import percent, with_interval
from latentune.store.contents import last_name
from latentune.version import __version__


def methods_of(model: ModelWithHead, has_shares: bool) -> str:
    """Of a model that holds a labeller."""
    record = model.predictor.record
    assert record
    summary = record.summary
    head = "an ensemble of semi-supervised classifiers" if summary["weights"] else "fitted"
    checked = summary["check"]["checked"] if summary["check"] else 0
    sentences = [
        f"We predicted the labels of {summary['items'] + checked:,} items from {summary['examples']:,} labelled "
        f"examples of {summary['classes']:,} classes, with latentune {__version__} (PyTorch {version('torch')}, "
        f"scikit-learn {version('scikit-learn')}; seed {record.settings['seed']}).",
        f"The classifier was {head}, on {_features(model)}.",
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


def _features(model: ModelWithHead) -> str:
    config = model.config
    preprocessing = config.preprocessing
    encoders = [getattr(preprocessing, "name", None)]
    encoders += [getattr(column, "encoder", None) for column in getattr(preprocessing, "features", ())]
    named = " and ".join(sorted({last_name(each) for each in encoders if each}))
    trained = "fine-tuned on labels" if config.fine_tuned else "trained without labels"
    if config.contrastive and not config.fine_tuned:
        trained = "pretrained contrastively on the unlabelled items"
    own = f"features of a variational autoencoder with {config.latents} latents, {trained}"
    if named:
        return f"the embeddings of {named}, and on {own}"
    return own if preprocessing.kind == "image" else f"the data's own columns, and on {own}"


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
