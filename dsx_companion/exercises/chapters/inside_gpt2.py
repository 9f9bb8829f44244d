"""Chapter 10."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_ATTENTION
from dsx_companion.model.gpt import attention


def padded_positions(mask: Tensor) -> Tensor:
    """Positions for a left-padded batch, whose `mask` is 1 on real tokens."""
    return (mask.cumsum(-1) - 1).clamp(min=0)


def masks(rng: np.random.Generator) -> Iterator[Arguments]:
    yield (torch.tensor([[1, 1]]),)
    yield (torch.tensor([[0, 1, 1]]),)
    yield (torch.tensor([[1, 1, 1], [0, 0, 1]]),)
    for width in range(4, 12):
        padding = torch.tensor(rng.integers(0, width, (3, 1)))
        yield ((torch.arange(width) >= padding).long(),)


def columns(mask: Tensor) -> Tensor:
    return torch.arange(mask.shape[1]).expand_as(mask)


def cached_attention(
    q: Tensor, k: Tensor, v: Tensor, old_k: Tensor, old_v: Tensor
) -> Tensor:
    """Causal attention for new tokens, `(T, D)`, after the cached ones."""
    return attention(q, torch.cat([old_k, k]), torch.cat([old_v, v]))


def new_and_cached(rng: np.random.Generator) -> Iterator[Arguments]:
    for n_new, n_old, width in [(1, 1, 2), (1, 3, 2), (2, 1, 2), (2, 4, 4), (5, 3, 8)]:
        yield tuple(
            torch.tensor(rng.normal(size=(n, width)).round(1), dtype=torch.float32)
            for n in (n_new, n_new, n_new, n_old, n_old)
        )


def with_mask(diagonal: int | None, *tensors: Tensor) -> Tensor:
    """Hide keys from `diagonal` on, counted from the first key; or hide nothing."""
    q, k, v, old_k, old_v = tensors
    k, v = torch.cat([old_k, k]), torch.cat([old_v, v])
    everything = torch.ones(len(q), len(k), dtype=torch.bool)
    visible = everything if diagonal is None else ~everything.triu(diagonal)
    return F.scaled_dot_product_attention(q, k, v, visible)


def zeroed_scores(
    q: Tensor, k: Tensor, v: Tensor, old_k: Tensor, old_v: Tensor
) -> Tensor:
    scores = q @ torch.cat([old_k, k]).T / math.sqrt(q.shape[-1])
    return scores.tril(len(old_k)).softmax(-1) @ torch.cat([old_v, v])


EXERCISES = [
    Exercise(
        "padded_positions",
        padded_positions,
        masks,
        (
            Mistake(
                columns,
                "these are the column numbers, which count the padding. Each row's "
                "first real token is position 0.",
                "这是列号。每一行的第一个真实词元才是位置 0。",
            ),
            Mistake(
                lambda mask: columns(mask) * mask,
                "the padding gets 0, but the real tokens' positions still count the "
                "padding.",
                "填充处是 0 了，但真实词元的位置还是把填充数了进去。",
            ),
            Mistake(
                lambda mask: mask.cumsum(-1),
                "positions count from 0, not from 1.",
                "位置从 0 开始数，不是从 1 开始。",
            ),
            Mistake(
                lambda mask: mask.cumsum(-1) - 1,
                "the padding got -1, which the position table has no row for.",
                "填充处得到了 -1，位置表里没有这一行。",
            ),
            Mistake(
                lambda mask: columns(mask) - (mask == 0).sum(-1, keepdim=True),
                "the real tokens are right, but the padding went negative. Raise it "
                "to 0 with `clamp`.",
                "真实词元的位置对了，填充处却成了负数，用 `clamp` 把它们改成 0。",
            ),
            Mistake(
                lambda mask: padded_positions(mask.T).T,
                "this counts along the batch dimension. Count along each row.",
                "你是沿着批次那一维数的，应该沿着每一行数。",
            ),
        ),
    ),
    Exercise(
        "cached_attention",
        cached_attention,
        new_and_cached,
        (
            Mistake(
                lambda *tensors: with_mask(1, *tensors),
                "the mask lines the first query up with the first key, as "
                "is_causal=True does. The queries are the last tokens.",
                "掩码把第一个查询对齐到了第一个键（is_causal=True 就是这样），"
                "可这些查询是排在最后的词元。",
            ),
            Mistake(
                lambda *tensors: with_mask(None, *tensors),
                "there is no mask. That is right for one new token, but with several, "
                "the earlier ones would see the later ones.",
                "没有加掩码。只有一个新词元时没问题，有多个时，前面的会看到后面的。",
            ),
            Mistake(
                lambda *tensors: with_mask(len(tensors[3]), *tensors),
                "the mask hides one key too many: a token also sees itself.",
                "掩码多遮了一个键：词元也能看到它自己。",
            ),
            Mistake(
                lambda q, k, v, old_k, old_v: attention(q, k, v),
                "the cache is never read. Join the old keys and values to the new.",
                "没有用到缓存，应该把旧的键和值与新的拼接起来。",
            ),
            Mistake(
                lambda q, k, v, old_k, old_v: cached_attention(q, old_k, old_v, k, v),
                "the new keys were joined in front of the old, so the mask hides "
                "the wrong ones. The cached tokens come first.",
                "新的键接在了旧的前面，掩码就遮错了。已缓存的词元应该排在前面。",
            ),
            Mistake(
                lambda q, k, v, old_k, old_v: F.scaled_dot_product_attention(
                    q, old_k, old_v
                ),
                "only the cache is read. A token also attends to itself, and to the "
                "new tokens before it.",
                "只读了缓存。词元还要看到它自己，以及排在它前面的新词元。",
            ),
            Mistake(
                zeroed_scores,
                "the later scores are set to 0, which still earns weight. Use -inf.",
                "后面的分数被设成了 0，这样仍会分到权重，应该设成 -inf。",
            ),
            Mistake(
                lambda q, *rest: cached_attention(q * math.sqrt(q.shape[-1]), *rest),
                "the scores are not divided by the square root of D.",
                "分数没有除以 D 的平方根。",
            ),
        ),
        rules=(NO_ATTENTION,),
    ),
]
