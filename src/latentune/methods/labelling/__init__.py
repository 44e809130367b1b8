"""Labelling a whole data set from a few examples, with the help of the unlabelled items."""
