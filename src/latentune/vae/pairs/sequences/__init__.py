"""Finding the factors of videos and other sequences, in which everything may change a little at once."""
