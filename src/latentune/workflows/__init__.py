"""The verbs. They check what the user gave, and put the layers below to work."""
