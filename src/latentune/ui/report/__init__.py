"""What a model learned, for the eye: `findings` works it out, and `report` and `figures` show it."""
