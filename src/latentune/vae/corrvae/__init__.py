"""CorrVAE (thesis chapter 5): decorrelating a trained VAE's latent space."""
