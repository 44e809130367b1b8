"""Few-shot fine-tuning. Every method is a comparison head and a loss, trained on the same episodes."""
