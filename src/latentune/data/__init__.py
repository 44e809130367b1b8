"""A data set and its items, and ways to draw from them."""
