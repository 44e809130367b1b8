"""From files to data sets: one module a kind of file."""
