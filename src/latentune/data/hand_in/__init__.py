"""A finished labelling in the form that the user gave: her own sheet, or a folder for each class."""

from latentune.data.hand_in.folders import check_into, copy_into
from latentune.data.hand_in.sheets import full_frame, write_full

__all__ = ["check_into", "copy_into", "full_frame", "write_full"]
