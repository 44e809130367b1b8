"""scikit-learn estimators. `X` is an array of rows or of images, or a data frame."""
