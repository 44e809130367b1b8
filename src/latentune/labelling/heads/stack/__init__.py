"""The head for several codes an item: a few scores for each code, and one logistic regression that all codes share."""
