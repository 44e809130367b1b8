"""Reading data, preparing it for a network, augmenting it and drawing from it."""
