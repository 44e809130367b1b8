"""An ensemble of semi-supervised classifiers, each on one featuriser, weighted by cross-validation."""
