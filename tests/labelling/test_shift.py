"""Telling which of a later batch's columns are empty."""

import torch

from latentune.labelling.shift import Shift


def test_features_that_are_no_columns_are_not_named():
    shift = Shift(torch.full((4,), 0.25), torch.zeros(4), 0.0)
    silent_and_empty = torch.tensor([1.0, 1.0, 0.0, 1.0])
    assert shift.emptier_columns(silent_and_empty, ["depth", "site"]) == ["site"]
    assert shift.emptier_columns(silent_and_empty, []) == []
