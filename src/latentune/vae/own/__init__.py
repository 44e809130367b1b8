"""A user's own code: finding it by name, telling when it has changed, and training on her loss."""
