"""Contrastive pretraining, which is self-supervised: two augmented copies of an item must have similar posteriors."""
