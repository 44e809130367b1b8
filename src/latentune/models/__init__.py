"""A trained model as the verbs take it: its answers, its folder, and the cache of earlier runs."""
