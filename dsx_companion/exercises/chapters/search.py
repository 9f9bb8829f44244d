"""Chapter 17."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake


def max_pool(x: Tensor, is_real: Tensor) -> Tensor:
    return x.masked_fill(~is_real[..., None], -math.inf).amax(dim=1)


def padded_batches(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([[[1.0, -2], [3, -4], [9, 9]]]), torch.tensor([[1, 1, 0]]).bool()
    for batch, tokens, width in rng.integers(2, 6, (9, 3)):
        lengths = torch.tensor(rng.integers(1, tokens + 1, (batch, 1)))
        x = torch.tensor(rng.normal(size=(batch, tokens, width)).round(1)).float()
        yield x, torch.arange(tokens) < lengths


def _loss(logits: Tensor) -> Tensor:
    return F.cross_entropy(logits, torch.arange(len(logits)))


def _both_ways(logits: Tensor) -> Tensor:
    return (_loss(logits) + _loss(logits.T)) / 2


def _cosines(a: Tensor, b: Tensor) -> Tensor:
    return F.normalize(a) @ F.normalize(b).T


def two_way_loss(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    return _both_ways(_cosines(a, b) / temperature)


def pairs(rng: np.random.Generator) -> Iterator[Arguments]:
    for size, width in [(2, 2), (3, 2), *rng.integers(2, 6, (7, 2))]:
        a, b = torch.tensor(rng.normal(size=(2, size, width)).round(2)).float()
        yield a, b, float(rng.choice([0.1, 0.2, 0.5]))


def _ranks(scores: Tensor) -> Tensor:
    return scores.argsort(descending=True).argsort() + 1


def _fused(first: Tensor, second: Tensor) -> Tensor:
    return 1 / (60 + first) + 1 / (60 + second)


def fuse_ranks(a: Tensor, b: Tensor) -> Tensor:
    return _fused(_ranks(a), _ranks(b))


def two_searches(rng: np.random.Generator) -> Iterator[Arguments]:
    for size in [2, 3, 3, 4, 5, 6, 8, 12]:
        a, b = torch.tensor(np.array([rng.permutation(size) for _ in range(2)]))
        yield (a + 1) / 20, 3.0 * b


EXERCISES = [
    Exercise(
        "max_pool",
        max_pool,
        padded_batches,
        (
            Mistake(
                lambda x, is_real: x.amax(dim=1),
                "the maximum includes the padding, which is sometimes the largest. "
                "Mask it first.",
                "填充也参与了比较，有时它就成了最大值。应该先把它遮住。",
            ),
            Mistake(
                lambda x, is_real: (x * is_real[..., None]).amax(dim=1),
                "padding set to 0 becomes the maximum where all real values are "
                "negative. Use -inf.",
                "把填充置为 0，某个维度全是负数时它就成了最大值。应该用负无穷。",
            ),
            Mistake(
                lambda x, is_real: max_pool(x, ~is_real),
                "the mask is inverted: masked_fill hides the places that are True.",
                "掩码反了：masked_fill 遮住的是取值为 True 的地方。",
            ),
        ),
    ),
    Exercise(
        "two_way_loss",
        two_way_loss,
        pairs,
        (
            Mistake(
                lambda a, b, t: _loss(_cosines(a, b) / t),
                "this scores only each question's choice of note. Add the other "
                "direction: the loss of the transposed logits.",
                "只算了问题挑笔记的损失。把 logits 转置，再算一次笔记挑问题的。",
            ),
            Mistake(
                lambda a, b, t: 2 * two_way_loss(a, b, t),
                "this is the sum of the two losses. Take their mean.",
                "这是两个损失之和，应该取平均。",
            ),
            Mistake(
                lambda a, b, t: _both_ways(a @ b.T / t),
                "these are dot products, not cosines. Scale each row to length 1.",
                "用的是点积而不是余弦，要先把每一行的长度缩放到 1。",
            ),
            Mistake(
                lambda a, b, t: two_way_loss(a, b, 1 / t),
                "the cosines are multiplied by the temperature. Divide by it.",
                "余弦乘了温度，应该除以温度。",
            ),
            Mistake(
                lambda a, b, t: two_way_loss(a, b, 0.05),
                "the temperature is fixed at 0.05. Use the one that is passed in.",
                "温度写死成了 0.05，应该用传进来的参数。",
            ),
        ),
    ),
    Exercise(
        "fuse_ranks",
        fuse_ranks,
        two_searches,
        (
            Mistake(
                lambda a, b: _fused(_ranks(a) - 1, _ranks(b) - 1),
                "the ranks count from 0. The best passage has rank 1.",
                "名次是从 0 数起的，最好的文本块应该是第 1 名。",
            ),
            Mistake(
                lambda a, b: fuse_ranks(-a, -b),
                "rank 1 went to the lowest score. Sort in descending order.",
                "第 1 名给了最低分，应该从高到低排。",
            ),
            Mistake(
                lambda a, b: _fused((-a).argsort() + 1, (-b).argsort() + 1),
                "argsort says which passage has each rank, not which rank each "
                "passage has. Apply it twice.",
                "argsort 给出的是“第几名是谁”，不是“谁排第几名”，要连用两次。",
            ),
        ),
        tolerance=1e-6,
    ),
]
