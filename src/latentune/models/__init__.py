"""Networks, likelihoods, comparison heads, and the folder that a model is saved as."""
