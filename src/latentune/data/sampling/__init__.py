"""Random draws from a data set: augmentations, episodes, factors and cross-validation folds."""
