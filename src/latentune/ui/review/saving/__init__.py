"""Her `work`, and the `store` that keeps it in `files`. At the `opening`, it follows the items by their `content`."""
