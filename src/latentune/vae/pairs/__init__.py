"""Disentangling from pairs (Locatello et al., 2020)."""
