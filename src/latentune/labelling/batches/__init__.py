"""A later batch on top of a labeller that kept its examples (incremental learning, by replay of a stored sample)."""
