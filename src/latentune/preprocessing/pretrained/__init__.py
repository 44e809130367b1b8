"""Frozen models that were trained elsewhere, as a first step in reading items."""
