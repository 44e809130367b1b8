"""Excel workbooks: a new one, or a copy of the user's with our cells in it. It needs the `excel` extra."""
