"""Items that are rows of a table: their cells, and how those are parsed."""
