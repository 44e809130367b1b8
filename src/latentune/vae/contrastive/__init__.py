"""Learning kinds without labels: each item is a class of its own, and two views of it must have alike posteriors."""
