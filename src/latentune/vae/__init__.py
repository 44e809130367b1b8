"""The generative model, its networks, and every way to train it."""
