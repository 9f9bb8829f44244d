"""Chapter 14."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.tensor(rng.normal(size=shape).round(1)).float()


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, eps)


def vectors_and_weights(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([1.0, 7.0]), torch.ones(2), 0.0
    yield torch.tensor([[1.0, 7.0], [2.0, -2.0]]), torch.tensor([1.0, 2.0]), 0.0
    yield torch.tensor([0.001, 0.007]), torch.ones(2), 1e-5
    for shape in [(3, 4), (2, 3, 5), (2, 2, 8)]:
        yield normal(rng, *shape), normal(rng, shape[-1]), 1e-5


def grouped_scores(q: Tensor, k: Tensor) -> Tensor:
    return scores(q, k.repeat_interleave(len(q) // len(k), dim=0))


def scores(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.transpose(-2, -1) / q.shape[-1] ** 0.5


def queries_and_keys(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.ones(4, 1, 1), torch.tensor([1.0, 2.0]).view(2, 1, 1)
    for n_heads, n_keys in [(2, 1), (2, 2), (6, 2), (6, 3), (9, 3)]:
        yield normal(rng, n_heads, 3, 4), normal(rng, n_keys, 3, 4)


def swiglu(
    x: Tensor, gate: Tensor, up: Tensor, down: Tensor, activation: Callable = F.silu
) -> Tensor:
    return (activation(x @ gate.T) * (x @ up.T)) @ down.T


def vectors_and_matrices(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.ones(1), torch.tensor([[2.0]]), torch.tensor([[5.0]]), torch.ones(1, 1)
    for shape, wide in [((2,), 3), ((3, 2), 4), ((2, 3, 4), 6)]:
        gate, up = normal(rng, 2, wide, shape[-1])
        yield normal(rng, *shape), gate, up, normal(rng, shape[-1], wide)


EXERCISES = [
    Exercise(
        "rms_norm",
        rms_norm,
        vectors_and_weights,
        (
            Mistake(
                lambda x, weight, eps: F.layer_norm(x, weight.shape, weight, eps=eps),
                "this subtracts the mean, as LayerNorm does. RMSNorm only divides.",
                "你减去了均值，那是 LayerNorm。RMSNorm 只做除法。",
            ),
            Mistake(
                lambda x, weight, eps: (
                    weight * x / (x.square().sum(-1, keepdim=True) + eps).sqrt()
                ),
                "this divides by the vector's length. Average the squares; do not "
                "sum them.",
                "你除的是向量的长度。平方之后应该求平均，而不是求和。",
            ),
            Mistake(
                lambda x, weight, eps: weight * x / (x.square().mean() + eps).sqrt(),
                "one mean is taken over all the tokens. Each needs its own: dim=-1.",
                "所有词元共用了一个平均值。每个词元要各算各的：dim=-1。",
            ),
            Mistake(
                lambda x, weight, eps: (
                    weight * x / (x.square().mean(-1, keepdim=True).sqrt() + eps)
                ),
                "`eps` is added after the square root. It belongs under the root.",
                "eps 加在了开方之后，应该加在根号里面。",
            ),
            Mistake(
                lambda x, weight, eps: rms_norm(x, torch.ones_like(weight), eps),
                "the result is not multiplied by `weight`.",
                "结果还没有乘以 weight。",
            ),
        ),
    ),
    Exercise(
        "grouped_scores",
        grouped_scores,
        queries_and_keys,
        (
            Mistake(
                lambda q, k: scores(q, k.repeat(len(q) // len(k), 1, 1)),
                "the query heads get KV heads 0, 1, 0, 1. Neighbouring query heads "
                "should share one: 0, 0, 1, 1.",
                "键值头按 0、1、0、1 轮流分配了。应该是相邻的查询头共用：0、0、1、1。",
            ),
            Mistake(
                lambda q, k: grouped_scores(q, k) * q.shape[-1] ** 0.5,
                "the scores are not divided by the square root of D.",
                "分数还没有除以 D 的平方根。",
            ),
            Mistake(
                lambda q, k: grouped_scores(q, k).transpose(-2, -1),
                "the rows are keys. Each row should belong to a query.",
                "行和列反了，每一行应该对应一个查询。",
            ),
            Mistake(
                lambda q, k: grouped_scores(q, k).unflatten(0, (len(k), -1)),
                "the heads are still in their groups. Flatten those into one "
                "dimension.",
                "各个头还按组分着，请把这两维合成一维。",
            ),
        ),
    ),
    Exercise(
        "swiglu",
        lambda x, gate, up, down: swiglu(x, gate, up, down),
        vectors_and_matrices,
        (
            Mistake(
                lambda x, gate, up, down: swiglu(x, up, gate, down),
                "the activation is applied to `up`. It belongs on the gate.",
                "激活函数用在了 up 上，应该用在门控上。",
            ),
            Mistake(
                lambda x, gate, up, down: swiglu(x, gate, up, down, torch.sigmoid),
                "this uses the sigmoid alone. SiLU(g) is g times sigmoid(g).",
                "只用了 sigmoid。SiLU(g) 是 g 乘以 sigmoid(g)。",
            ),
            Mistake(
                lambda x, gate, up, down: swiglu(x, gate, up, down, F.gelu),
                "this uses GPT-2's GELU. SwiGLU's activation is SiLU.",
                "用的是 GPT-2 的 GELU。SwiGLU 的激活函数是 SiLU。",
            ),
            Mistake(
                lambda x, gate, up, down: F.silu((x @ gate.T) * (x @ up.T)) @ down.T,
                "SiLU is applied to the product. Apply it to the gate, then multiply.",
                "SiLU 用在了乘积上。应该先对门控用 SiLU，再相乘。",
            ),
        ),
    ),
]
