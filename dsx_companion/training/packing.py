"""Sequence packing: several examples in one row, with no padding.

Examples that share a prefix, such as a system prompt, form a prefix tree. Each token of
the tree is computed once, keeps its position, and attends only to itself and its
ancestors. The loss and gradients equal those of a padded batch.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dsx_companion._torch import evaluating
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.fast.loss import lean_cross_entropy
from dsx_companion.model.context import Context
from dsx_companion.model.gpt import GPT

_TOKENS_AT_ONCE = 384


@dataclass(frozen=True)
class Example:
    """Token `ids`, and a loss mask: `scored` says which ids the loss counts."""

    ids: Sequence[int]
    scored: Sequence[int]

    @staticmethod
    def after(given: list[int], scored: list[int]) -> "Example":
        return Example(given + scored, [False] * len(given) + [True] * len(scored))

    @property
    def n_scored(self) -> int:
        return sum(self.scored[1:])  # the first id is never predicted


def packed_loss(model: GPT, examples: Sequence[Example]) -> Tensor:
    """The mean loss on the scored ids."""
    return lean_cross_entropy(*packed_logits(model, examples))


def packed_logits(model: GPT, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The logits that predict the scored ids, `(N, V)`, and those ids, `(N,)`."""
    place_of: dict[tuple[int, int], int] = {}  # (parent's index, id) -> index in row
    depths: list[int] = []
    places, targets = [], []
    for example in examples:
        place = -1
        for depth, token in enumerate(example.ids[:-1]):
            place = place_of.setdefault((place, token), len(place_of))
            if place == len(depths):
                depths.append(depth)
            if example.scored[depth + 1]:
                places.append(place)
                targets.append(example.ids[depth + 1])

    visible = np.eye(len(place_of), dtype=bool)
    for (parent, _), place in place_of.items():
        if parent >= 0:
            visible[place] |= visible[parent]

    device = model.head.weight.device
    ids = torch.tensor([[token for _, token in place_of]], device=device)
    positions = torch.tensor([depths], device=device)
    mask = torch.where(torch.from_numpy(visible).to(device), 0.0, -math.inf)
    hidden = model.read(ids, Context(positions, positions, mask[None, None]))
    return model.head(hidden[0, places]), torch.tensor(targets, device=device)


def total_loss(model: GPT, examples: Iterable[Example]) -> float:
    """The sum of the losses on all the scored ids, in nats."""
    with evaluating(model), sharing_cores():
        return sum(
            packed_loss(model, pack).item() * sum(each.n_scored for each in pack)
            for pack in packs(examples, _TOKENS_AT_ONCE)
        )


def packs(examples: Iterable[Example], n_tokens: int) -> Iterator[list[Example]]:
    """Group the examples in order, up to `n_tokens` each. A longer one is alone."""
    pack: list[Example] = []
    size = 0
    for example in examples:
        size += len(example.ids)
        if pack and size > n_tokens:
            yield pack
            pack, size = [], len(example.ids)
        pack.append(example)
    if pack:
        yield pack
