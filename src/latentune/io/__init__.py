"""From the user's files to a `Dataset`, and from results back to her files."""
