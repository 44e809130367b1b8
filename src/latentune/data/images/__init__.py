"""Items that are images: their files, pixels, video frames and cache."""
