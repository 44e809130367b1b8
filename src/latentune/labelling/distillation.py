"""Knowledge distillation (Hinton et al., 2015): training a student to give a labeller's answers and novelty."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn.functional import smooth_l1_loss

from latentune.labelling.features import Features
from latentune.labelling.heads.student import Scaler, Student
from latentune.labelling.predictor import Predictor, Record
from latentune.labelling.spaces import SEARCHED_AT_ONCE
from latentune.labelling.targets import Target
from latentune.messages import in_chunks

HIDDEN, BATCH, LEARNING_RATE = 192, 256, 0.008
#: More, for a target that needs precision.
PRECISE_STEPS = 400
QUERIES_A_STEP, MOST_QUERIES = 30, 50_000
#: The shares of the queries that have one wild value, that are far from any item, and that are held out.
WILD, FAR, HELD_OUT = 0.1, 0.3, 0.07
NEIGHBOURS, MIXING, NEAR_NOISE, MOST_MIXED = 10, 0.6, 0.3, 10_000


@torch.no_grad()
def distilled(teacher: Predictor, vectors: dict[str, Tensor], seed: int) -> Predictor:
    """A predictor with no rows and no ids, trained on the items' `vectors` (N, D) and on queries around them."""
    generator = Generator().manual_seed(seed % 2**63)
    is_blank = Features(vectors, {}).is_blank
    vectors = {name: each[~is_blank | is_blank.all()] for name, each in vectors.items() if name in teacher.featurisers}
    scaler = Scaler.fit(vectors, generator)
    items = scaler.standardised(vectors)
    count, target = len(items), teacher.target
    scaler = scaler.whitening(items) if target.needs_precision else scaler
    steps = min(60 + count, 600 + count // 20) + min(10 * len(target.headings), 1000)
    steps += max(count - MOST_MIXED, 0) // 4  # beyond the teacher's own sample, its answers are harder to learn
    steps += PRECISE_STEPS * target.needs_precision
    queries = min(QUERIES_A_STEP * steps, MOST_QUERIES)
    points = torch.cat([items, _queries(items, scaler, queries, generator)])
    logits, novelty = _answers(teacher, scaler, points)
    gain = target.gain(logits[:count])

    inputs = scaler.inputs(points)
    student = _untrained(scaler, inputs.shape[1], logits.shape[1], generator)
    held = round(HELD_OUT * queries)  # the last queries, which are near, stand for later items
    _train(student, target, inputs[:-held], gain * logits, novelty, count, steps, generator)

    temperature = gain * target.student_temperature(student.outputs(inputs[-held:])[0] / gain, logits[-held:])
    both = (student.outputs(inputs[:count])[0] / temperature, logits[:count])
    agreement = target.agreement(*(target.outputs(each, torch.zeros(count, dtype=torch.bool)) for each in both))
    assert teacher.record
    record = _without_ids(teacher.record, agreement)
    kept: dict[str, Any] = {"shift": teacher.shift, "record": record, "roles": teacher.roles}
    return Predictor(teacher.featurisers, student, target, False, temperature, **kept)


def _without_ids(record: Record, agreement: float) -> Record:
    groups = [group | {"ids": []} for group in record.summary["new_classes"]]
    summary = record.summary | {"new_classes": groups, "coders": None}  # their files may bear people's names
    return replace(record, summary=summary, out_of_fold=None, agreement=agreement)


def _answers(teacher: Predictor, scaler: Scaler, points: Tensor) -> tuple[Tensor, Tensor]:
    """The logits (n, C) and the novelty (n,)."""
    logits, novelty = [], []
    for chunk in in_chunks(len(points), SEARCHED_AT_ONCE, "Querying the labeller"):
        features = Features.of(scaler.vectors(points[chunk]), teacher.index)
        logits.append(teacher.logits(features))
        novelty.append(teacher.novelty_of(features, teacher.target.outputs(logits[-1], features.is_blank)))
    return torch.cat(logits), torch.cat(novelty)


def _queries(items: Tensor, scaler: Scaler, count: int, generator: Generator) -> Tensor:
    """(count, D) between neighbouring `items` (N, D), after MUNGE (Bucilua et al., 2006): wild, then far, then near."""
    items = items[:: math.ceil(len(items) / MOST_MIXED)]
    wild, near = round(WILD * count), round((WILD + FAR) * count)
    weighted = items * scaler.gains
    nearest = min(NEIGHBOURS + 1, len(items))
    distances = (torch.cdist(part, weighted) for part in weighted.split(SEARCHED_AT_ONCE))
    neighbours = torch.cat([each.topk(nearest, largest=False).indices for each in distances])
    own, one, other = torch.randint(len(items), (3, count), generator=generator)
    partners, near_one = neighbours[torch.stack([own, one]), torch.randint(nearest, (2, count), generator=generator)]
    mixing, noise, jitter, wildness = torch.rand(4, count, 1, generator=generator)
    noise[:wild] *= NEAR_NOISE
    noise[near:] *= NEAR_NOISE
    queries = items[own].lerp(items[partners], MIXING * mixing)
    queries += noise * (items[one] - items[other])  # noise with the data's covariance
    queries[near:] += (jitter * (items[one] - items[near_one]))[near:]  # and with that among neighbours
    queries[wild:near] += jitter[wild:near] * torch.randn(near - wild, items.shape[1], generator=generator)
    features = torch.multinomial(scaler.gains.square(), wild, replacement=True, generator=generator)
    queries[torch.arange(wild), features] = scaler.limits[features] * (2 * wildness[:wild, 0] - 1)
    return queries


def _untrained(scaler: Scaler, inputs: int, outputs: int, generator: Generator) -> Student:
    sizes = {"hidden": (inputs, HIDDEN), "gates": (HIDDEN, HIDDEN), "outputs": (HIDDEN, outputs + 1)}
    weights = {name: torch.randn(size, generator=generator) / (3 * size[0]) ** 0.5 for name, size in sizes.items()}
    slopes = torch.full((3 * len(scaler.widths),), 0.5 / len(scaler.widths))  # from 0 they would learn too slowly
    return Student(scaler, weights, {name: torch.zeros(size[1]) for name, size in sizes.items()}, slopes)


@torch.enable_grad()
def _train(
    student: Student,
    target: Target,
    inputs: Tensor,
    wanted: Tensor,
    novelty: Tensor,
    real: int,
    steps: int,
    generator: Generator,
) -> None:
    """In place. The first `real` of the `inputs` are the items', and make up a third of each batch."""
    parameters = [student.slopes, *student.weights.values(), *student.biases.values()]
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in parameters], betas=(0.9, 0.99), fused=True)
    for step in (chunk.start for chunk in in_chunks(steps, 1, "Distilling")):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        items = torch.randint(real, (BATCH // 3,), generator=generator)
        batch = torch.cat([items, torch.randint(real, len(inputs), (BATCH - len(items),), generator=generator)])
        logits, scores = student.outputs(inputs[batch])
        loss = target.imitation_loss(logits, wanted[batch], len(items)) + smooth_l1_loss(scores, novelty[batch]) / 2
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    for each in parameters:
        each.requires_grad_(False)
