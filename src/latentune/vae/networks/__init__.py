"""What is trained: encoders, decoders, likelihoods and the comparison head, and the configuration that builds them."""
