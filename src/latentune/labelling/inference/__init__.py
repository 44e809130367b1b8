"""What may be claimed of a labelling: its accuracy, which items are sure, and the classes' shares."""
