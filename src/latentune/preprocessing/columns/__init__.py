"""A class for each kind of column."""
