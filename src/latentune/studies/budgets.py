"""How much computation a study gets."""

import math
from typing import Any, TypeVar

from latentune import options

Setting = TypeVar("Setting")


class Budget:
    """The settings of the budget with this `name`. Any `seeds` take the place of its own numbers of seeds."""

    def __init__(self, name: options.Budget, seeds: int | None = None) -> None:
        def pick(smoke: Setting, cpu: Setting, gpu: Setting) -> Setting:
            return {"smoke": smoke, "cpu": cpu, "gpu": gpu}[name]

        # Omniglot
        self.pretraining_steps = pick(2, 1500, 20_000)
        self.steps = pick(2, 4000, 30_000)  # for a row of a table
        self.seeds = seeds or pick(1, 1, 3)
        # For a trial of C on validation classes, a point of the sweep, or a column of figure 4-1
        self.trial_steps = pick(1, 150, 10_000)
        self.trial_Cs: tuple[float, ...] = pick((1, 100), (10, 1000), (1, 3, 10, 30, 100, 250, 1000))
        self.swept_Cs: tuple[float, ...] = pick(
            (0, math.inf), (0, 0.1, 1, 10, 1000, math.inf), (0, 0.01, 0.1, 1, 10, 100, 1000, math.inf)
        )
        self.long_steps = pick(2, 3000, 60_000)  # for the `unlabelled` study
        self.long_seeds = seeds or pick(2, 3, 3)
        self.best_steps = pick(2, 24_000, 100_000)  # for the `all-labels` study
        # For contrastive pretraining and each fine-tuning after it; None for the verbs' defaults
        self.view_steps = pick(2, None, 30_000)
        self.episodes = pick(4, 2000, 10_000)

        # dSprites
        self.factor_training: dict[str, Any] = pick(
            {"arch": "folded", "steps": 2},
            {"arch": "folded", "steps": 1500},
            {"arch": "conv64", "steps": 300_000, "learning_rate": 1e-4, "schedule": "constant"},
        )
        self.factor_seeds = seeds or pick(1, 1, 50)
        self.strengths: tuple[int, ...] = pick((2,), (0, 3), (0, 1, 2, 3, 4, 5))  # which of each objective's six
        self.factor_rows = pick(150, 15_000, 15_000)  # items to score on, split two to one
        self.dci_rows = pick(15, 1500, 15_000)  # the same for DCI, which takes far longer

        # Pairs
        # For the toy mixture, the lengths of run, and the start from a trained model
        self.pair_seeds = seeds or pick(1, 3, 10)
        # Of the paper's loss, which is given its best
        self.pair_strengths: tuple[float, ...] = pick((4,), (1, 2, 4, 8), (1, 2, 4, 6, 8, 16))
        self.pair_steps: tuple[int, ...] = pick((2,), (1500, 6000), (30_000, 300_000))
        self.toy_steps = pick(2, 1500, 20_000)
        self.warm_steps: tuple[int, ...] = pick((1,), (400, 1500), (1000, 4000, 16_000, 64_000))
        self.reasoning_steps = pick(2, 2000, 50_000)
