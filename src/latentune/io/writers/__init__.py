"""Writing results: a plain table, the user's own sheet with our columns added, or a folder for each class."""
