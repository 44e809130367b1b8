"""This process's rank among those that `torchrun` started. Without `torchrun`, it is the first and only one."""

import os


def launched() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def is_first() -> bool:
    """Only the first process prints and writes."""
    return launched() == 1 or os.environ["RANK"] == "0"


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))
