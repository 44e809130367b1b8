"""A few sentences on a labelling, to paste into a paper's methods."""

from importlib.metadata import version
from typing import Any

from latentune.labelling.inference.sure import RISK
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.wording import percent
from latentune.store.contents import last_name
from latentune.version import __version__


def methods_of(model: ModelWithHead, has_shares: bool) -> str:
    """Of a model that holds a labeller."""
    record = model.predictor.record
    assert record
    summary = record.summary
    head = "a small network distilled from " * (record.agreement is not None)
    head += "an ensemble of semi-supervised classifiers" if summary["weights"] else "a classifier"
    sentences = [
        f"We labelled {summary['items']:,} items from {summary['examples']:,} labelled examples of "
        f"{summary['classes']:,} classes, with latentune {__version__} (PyTorch {version('torch')}, scikit-learn "
        f"{version('scikit-learn')}; seed {record.settings['seed']}).",
        f"The labels were predicted by {head}, on {_features(model)}.",
        *(_checked(summary) if summary["check"] else _unchecked(summary)),
    ]
    if has_shares:
        sentences.append(
            "Class shares were estimated by cross-prediction-powered inference from the same random sample (Zrnic "
            "and Candès, 2024), with 95% intervals."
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
    if preprocessing.kind == "sound":
        pretrained = f", on features of the pretrained encoder {named}" * bool(named)
        return f"statistics of each sound's log-mel spectrogram{pretrained}, and on {own}"
    if named:
        return f"the embeddings of {named}, and on {own}"
    return own if preprocessing.kind == "image" else f"the data's own columns, and on {own}"


def _interval(bounds: list[float]) -> str:
    return f"{percent(bounds[0])} to {percent(bounds[1])}"


def _checked(summary: dict[str, Any]) -> list[str]:
    check = summary["check"]
    sentences = [
        f"We also labelled a random sample of {check['checked']:,} items, which did not train that classifier. It "
        f"predicted {check['right']:,} of them correctly, an accuracy of {percent(check['accuracy'])} (95% Wilson "
        f"interval {_interval(check['interval'])})."
    ]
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
            f"estimated at {percent(summary['estimated_accuracy'])} (95% interval "
            f"{_interval(summary['accuracy_interval'])})."
        )
    return sentences
