"""The methods: objectives for pretraining, few-shot fine-tuning, and decorrelation."""
