"""Chapter 9."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.core.score_bias import alibi_slopes
from dsx_companion.embeddings.rope import apply_rope
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake


def offsets(length: int) -> Tensor:
    return torch.arange(length)[:, None] - torch.arange(length)


def alibi_bias(slopes: Tensor, length: int) -> Tensor:
    return -slopes[:, None, None] * offsets(length).abs()


def slopes_and_lengths(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([0.5]), 2
    yield torch.tensor([0.5, 0.25]), 3
    for n_heads in range(3, 9):
        yield alibi_slopes(n_heads), int(rng.integers(3, 12))


def vectors_and_positions(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([[1.0, 0.0]]), torch.tensor([1])
    yield torch.tensor([[1.0, 0.0, 0.0, 0.0]]), torch.tensor([1])
    for shape in [(2, 4), (3, 6), (5, 8), (7, 16), (2, 3, 4), (2, 3, 5, 8)]:
        x = torch.tensor(rng.normal(size=shape).round(1)).float()
        yield x, torch.arange(shape[-2]) + int(rng.integers(0, 30))


def turn_every_pair_alike(x: Tensor, positions: Tensor) -> Tensor:
    return torch.cat([apply_rope(pair, positions) for pair in x.split(2, -1)], -1)


def turn_without_interleaving(x: Tensor, positions: Tensor) -> Tensor:
    turned = apply_rope(x, positions)
    return torch.cat([turned[..., 0::2], turned[..., 1::2]], dim=-1)


def turn_in_place(x: Tensor, positions: Tensor) -> Tensor:
    width = x.shape[-1]
    angles = positions[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    a, b = x[..., 0::2], x[..., 1::2]
    x[..., 0::2] = a * angles.cos() - b * angles.sin()
    x[..., 1::2] = a * angles.sin() + b * angles.cos()
    return x


def halves_to_pairs(weight: Tensor, n_heads: int) -> Tensor:
    return weight.unflatten(0, (n_heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def pairs_to_halves(weight: Tensor, n_heads: int) -> Tensor:
    return weight.unflatten(0, (n_heads, -1, 2)).transpose(1, 2).flatten(0, 2)


def weights_and_heads(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.arange(4.0)[:, None], 1
    yield torch.arange(6.0)[:, None], 1
    yield torch.arange(8.0)[:, None], 2
    for n_heads, pairs in rng.integers(2, 6, (5, 2)).tolist():
        width = n_heads * 2 * pairs
        yield torch.tensor(rng.normal(size=(width, width)).round(1)).float(), n_heads


EXERCISES = [
    Exercise(
        "alibi_bias",
        alibi_bias,
        slopes_and_lengths,
        (
            Mistake(
                lambda slopes, length: -alibi_bias(slopes, length),
                "this rewards distance. The bias is a penalty, so it is negative.",
                "这样越远分数越高了。偏置是惩罚，应该取负。",
            ),
            Mistake(
                lambda slopes, length: -slopes[:, None, None] * offsets(length),
                "later keys get a positive bias. Take the absolute value of the "
                "offset.",
                "后面的键反而加了分，位置差应该取绝对值。",
            ),
            Mistake(
                lambda slopes, length: alibi_bias(slopes, length).tril(),
                "above the diagonal is all 0. Use the distance on that side too.",
                "对角线上方全是 0，这一侧也要按距离计算。",
            ),
            Mistake(
                lambda slopes, length: alibi_bias(slopes, length).movedim(0, -1),
                "the heads are in the last dimension. They belong in the first.",
                "头放在了最后一维，应该放在第一维。",
            ),
        ),
    ),
    Exercise(
        "apply_rope",
        apply_rope,
        vectors_and_positions,
        (
            Mistake(
                lambda x, positions: apply_rope(x, positions, "halves"),
                "this is the halves layout. Rotate neighbouring dimensions together: "
                "0 with 1, 2 with 3.",
                "这是 halves 布局（前后两半配对）。应该相邻两维配对：0 配 1，2 配 3。",
            ),
            Mistake(
                lambda x, positions: apply_rope(x, -positions),
                "the pairs rotate the wrong way. (1, 0) should go to (cos, sin).",
                "旋转方向反了：(1, 0) 应该转到 (cos, sin)。",
            ),
            Mistake(
                lambda x, positions: apply_rope(x, torch.arange(x.shape[-2])),
                "this counts from 0 and ignores `positions`, which may start anywhere.",
                "你从 0 开始数，没有用 positions，而它不一定从 0 开始。",
            ),
            Mistake(
                turn_every_pair_alike,
                "every pair rotates by the same angle. Each has its own frequency.",
                "每一对都转了同样的角度，其实它们各有各的频率。",
            ),
            Mistake(
                lambda x, positions: apply_rope(x, positions, base=10_000**0.5),
                "the exponent lacks its factor of 2: it is 2i / D.",
                "指数少乘了 2，应该是 2i / D。",
            ),
            Mistake(
                lambda x, positions: apply_rope(x, positions, base=10_000**2),
                "the exponent is twice too large: arange(0, D, 2) is already 2i.",
                "指数多乘了 2：arange(0, D, 2) 本身就是 2i。",
            ),
            Mistake(
                turn_without_interleaving,
                "the rotation is right, but the results are joined end to end. "
                "Put each back in the dimension that it came from.",
                "旋转是对的，但两组结果首尾拼在了一起，应该各自放回原来的维度。",
            ),
            Mistake(
                turn_in_place,
                "the even dimensions are overwritten before the odd ones read them. "
                "Write into a new tensor.",
                "算奇数维时，偶数维已经被覆盖了。请把结果写进一个新张量。",
            ),
        ),
    ),
    Exercise(
        "halves_to_pairs",
        halves_to_pairs,
        weights_and_heads,
        (
            Mistake(
                pairs_to_halves,
                "this converts pairs to halves. For heads wider than 4, converting "
                "back needs a different order.",
                "这是从 pairs 转到 halves。头宽度大于 4 时，反过来要用另一种排列。",
            ),
            Mistake(
                lambda weight, n_heads: halves_to_pairs(weight, 1),
                "rows move from one head to another. Reorder within each head.",
                "有些行跑到别的头里去了，应该在每个头内部重排。",
            ),
        ),
    ),
]
