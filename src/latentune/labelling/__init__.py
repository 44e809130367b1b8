"""Labelling a whole collection from a few examples, with the help of its unlabelled items. On arrays only."""
