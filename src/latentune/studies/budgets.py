"""How much computation a study gets."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Budget:
    # Omniglot
    pretraining_steps: int
    steps: int  # for a row of a table
    seeds: int
    trial_steps: int  # for a trial of C on validation classes, a point of the sweep, or a column of figure 4-1
    trial_Cs: tuple[float, ...]
    swept_Cs: tuple[float, ...]
    long_steps: int  # for the `unlabelled` study
    long_seeds: int
    best_steps: int  # for the `all-labels` study
    view_steps: int | None  # for contrastive pretraining and each fine-tuning after it; None for the verbs' defaults
    episodes: int
    # dSprites
    factor_training: dict[str, Any]
    factor_seeds: int
    strengths: tuple[int, ...]  # which of each objective's six
    factor_rows: int  # items to score on, split two to one
    dci_rows: int  # the same for DCI, which takes far longer
    # Pairs
    pair_seeds: int  # for the toy mixture, the lengths of run, and the start from a trained model
    pair_strengths: tuple[float, ...]  # of the paper's loss, which is given its best
    pair_steps: tuple[int, ...]
    toy_steps: int
    warm_steps: tuple[int, ...]
    reasoning_steps: int


BUDGETS = {
    "smoke": Budget(
        pretraining_steps=2,
        steps=2,
        seeds=1,
        trial_steps=1,
        trial_Cs=(1, 100),
        swept_Cs=(0, math.inf),
        long_steps=2,
        long_seeds=2,
        best_steps=2,
        view_steps=2,
        episodes=4,
        factor_training={"arch": "folded", "steps": 2},
        factor_seeds=1,
        strengths=(2,),
        factor_rows=150,
        dci_rows=15,
        pair_seeds=1,
        pair_strengths=(4,),
        pair_steps=(2,),
        toy_steps=2,
        warm_steps=(1,),
        reasoning_steps=2,
    ),
    "cpu": Budget(
        pretraining_steps=1500,
        steps=4000,
        seeds=1,
        trial_steps=150,
        trial_Cs=(10, 1000),
        swept_Cs=(0, 0.1, 1, 10, 1000, math.inf),
        long_steps=3000,
        long_seeds=3,
        best_steps=24_000,
        view_steps=None,
        episodes=2000,
        factor_training={"arch": "folded", "steps": 1500},
        factor_seeds=1,
        strengths=(0, 3),
        factor_rows=15_000,
        dci_rows=1500,
        pair_seeds=3,
        pair_strengths=(1, 2, 4, 8),
        pair_steps=(1500, 6000),
        toy_steps=1500,
        warm_steps=(400, 1500),
        reasoning_steps=2000,
    ),
    "gpu": Budget(
        pretraining_steps=20_000,
        steps=30_000,
        seeds=3,
        trial_steps=10_000,
        trial_Cs=(1, 3, 10, 30, 100, 250, 1000),
        swept_Cs=(0, 0.01, 0.1, 1, 10, 100, 1000, math.inf),
        long_steps=60_000,
        long_seeds=3,
        best_steps=100_000,
        view_steps=30_000,
        episodes=10_000,
        factor_training={"arch": "conv64", "steps": 300_000, "learning_rate": 1e-4, "schedule": "constant"},
        factor_seeds=50,
        strengths=(0, 1, 2, 3, 4, 5),
        factor_rows=15_000,
        dci_rows=15_000,
        pair_seeds=10,
        pair_strengths=(1, 2, 4, 6, 8, 16),
        pair_steps=(30_000, 300_000),
        toy_steps=20_000,
        warm_steps=(1000, 4000, 16_000, 64_000),
        reasoning_steps=50_000,
    ),
}
