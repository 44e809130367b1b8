"""A short run of every way to train, as a function of the settings that all the verbs take."""

from functools import cache, partial
from typing import get_args

import numpy as np
import pandas as pd
from toys import GRID, ROWS

import latentune as lt
from latentune.options import FewShotMethod, Objective

DIGITS = lt.load_data("digits").subset(slice(600))
FEW = DIGITS.keep_labels(0.1)
RANDOM = np.random.default_rng(0)
COLOURED = (DIGITS.read(slice(None), (16, 16, 1)) * RANDOM.random((600, 1, 1, 3))).astype(np.uint8)
MANY_CLASSES = lt.load_data(COLOURED, labels=np.arange(600) // 4)
TABLE = pd.DataFrame({"length": RANDOM.normal(size=300), "colour": ["red", "green", None] * 100, "on": [0, 1] * 150})
PAIRS = RANDOM.integers(600, size=(1000, 2))


@cache
def base():
    return lt.pretrain(DIGITS, latents=8, steps=30, device="cpu")


def finetuning(**choices):
    return lambda **run: lt.finetune(base(), FEW, batch_size=40, **choices, **run)


#: Those that take several stages, with the steps that they need to reach the last.
STAGED = {
    "factors": partial(lt.disentangle, None, GRID, changed=1, steps=500),
    "sequence": partial(lt.disentangle, None, ROWS, sequence=True, steps=500),
}
TRAININGS = {
    **{name: partial(lt.pretrain, DIGITS, objective=name, batch_size=32) for name in get_args(Objective)},
    **{name: finetuning(method=name) for name in get_args(FewShotMethod)},
    **{
        f"views of {name}": partial(lt.pretrain, COLOURED, objective="views", augment=name, batch_size=32)
        for name in ("characters", "photos", "textures")
    },
    "views of rows": partial(lt.pretrain, TABLE, objective="views"),
    "a table": partial(lt.pretrain, TABLE),
    "counts": partial(lt.pretrain, lt.load_data(pd.DataFrame(RANDOM.poisson(3, (300, 20))), counts=True)),
    "a private part": finetuning(private=True, self_train=True),
    "Monte Carlo": finetuning(method="lrn", monte_carlo=8, loss="margin2"),
    "hard episodes": partial(lt.finetune, None, MANY_CLASSES, method="protonet", augment="characters", ways=8),
    "ada-gvae": partial(lt.disentangle, None, GRID, changed=2, known_k=True, objective="ada-gvae"),
    "ada-ml-vae": partial(lt.disentangle, None, COLOURED, pairs=PAIRS, objective="ada-ml-vae", sharing="soft"),
    "contrast of images": partial(lt.disentangle, None, COLOURED, pairs=PAIRS, batch_size=32),
    **STAGED,
}


def trained(name, steps, **run):
    return TRAININGS[name](**run if name in STAGED else run | {"steps": steps})
