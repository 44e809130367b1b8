"""Sounds: their files, and their spectrograms."""
