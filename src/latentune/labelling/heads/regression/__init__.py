"""The head for numbers: Gaussian processes on the columns and on the principal components."""
