"""Labelling a collection from a few examples: featurisers give vectors, and a head predicts a target from them."""
