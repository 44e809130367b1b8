"""What is kept on disk: the model folder, the Hub, the caches, and the migrations of earlier formats."""
