"""What a model learned, for the eye: `findings` works it out, and `page` and `figures` show it."""
