"""Chapter 7."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.core.gpt import causal_attention
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_ATTENTION
from dsx_companion.fast.attention import future_mask


def split_heads(x: Tensor, n_heads: int) -> Tensor:
    return x.unflatten(-1, (n_heads, -1)).transpose(1, 2)


def batches_and_heads(rng: np.random.Generator) -> Iterator[Arguments]:
    sizes = [(1, 2, 2, 1), (1, 2, 2, 2), (1, 3, 2, 2), *rng.integers(2, 6, (7, 4))]
    for batch, tokens, heads, width in sizes:
        x = torch.arange(float(batch * tokens * heads * width))
        yield x.view(batch, tokens, -1), int(heads)


def queries_keys_and_values(rng: np.random.Generator) -> Iterator[Arguments]:
    shapes = [(2, 2), (3, 2), (3, 4), (5, 3), (8, 8), (2, 4, 6), (2, 3, 5, 4)]
    for shape in shapes:
        yield tuple(torch.tensor(rng.normal(size=(3, *shape)).round(1)).float())


def scores(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])


def hiding(hidden: Tensor, q: Tensor, k: Tensor) -> Tensor:
    return scores(q, k).masked_fill(hidden, -math.inf)


EXERCISES = [
    Exercise(
        "split_heads",
        split_heads,
        batches_and_heads,
        (
            Mistake(
                lambda x, n_heads: x.reshape(len(x), n_heads, x.shape[1], -1),
                "a reshape alone gives the right shape, but splits the tokens among "
                "the heads. Make (B, T, H, D) first, then transpose.",
                "只做 reshape，形状虽然对了，却把词元分给了不同的头。"
                "应该先变成 (B, T, H, D)，再转置。",
            ),
            Mistake(
                lambda x, n_heads: x.unflatten(-1, (n_heads, -1)),
                "this is (B, T, H, D). Swap the tokens and the heads.",
                "现在是 (B, T, H, D)，还要交换词元和头这两维。",
            ),
            Mistake(
                lambda x, n_heads: x.unflatten(-1, (n_heads, -1)).transpose(0, 1),
                "this swaps the batch and the tokens. With B in front, swap 1 and 2.",
                "你交换的是批次和词元。最前面多了 B，应该交换第 1 维和第 2 维。",
            ),
            Mistake(
                lambda x, n_heads: x.unflatten(-1, (-1, n_heads)).permute(0, 3, 1, 2),
                "each head gets every H-th dimension. It needs D adjacent ones.",
                "每个头每隔 H 个维度取了一个，应该取连续的 D 个维度。",
            ),
        ),
    ),
    Exercise(
        "causal_attention",
        causal_attention,
        queries_keys_and_values,
        (
            Mistake(
                lambda q, k, v: scores(q, k).softmax(-1) @ v,
                "there is no mask, so tokens attend to later ones.",
                "没有加掩码，词元看到了后面的内容。",
            ),
            Mistake(
                lambda q, k, v: causal_attention(q * math.sqrt(q.shape[-1]), k, v),
                "the scores are not scaled. Divide them by the square root of D.",
                "分数没有缩放，应该除以 D 的平方根。",
            ),
            Mistake(
                lambda q, k, v: causal_attention(q / math.sqrt(q.shape[-1]), k, v),
                "the scores are divided by D. Divide by its square root.",
                "分数除以了 D，应该除以 D 的平方根。",
            ),
            Mistake(
                lambda q, k, v: causal_attention(
                    q * math.sqrt(q.shape[-1] / q.shape[-2]), k, v
                ),
                "the scores are scaled by the number of tokens. Use D, the width.",
                "缩放用的是词元数 T，应该用最后一维的大小 D。",
            ),
            Mistake(
                lambda q, k, v: scores(q, k).tril().softmax(-1) @ v,
                "a score of 0 still gets weight. Set the scores of later tokens to "
                "-inf.",
                "分数为 0 照样能分到权重，要用负无穷来遮。",
            ),
            Mistake(
                lambda q, k, v: scores(q, k).softmax(-1).tril() @ v,
                "the mask comes after softmax, so the weights no longer add up to 1.",
                "掩码加在了 softmax 之后，权重的和不再是 1。",
            ),
            Mistake(
                lambda q, k, v: hiding(future_mask(q, k).T, q, k).softmax(-1) @ v,
                "the mask hides the earlier tokens. The later ones lie above the "
                "diagonal.",
                "遮住的是前文，该遮的是对角线上方。",
            ),
            Mistake(
                lambda q, k, v: hiding(~future_mask(q, k).T, q, k).softmax(-1) @ v,
                "the mask hides the diagonal too, so the first token sees nothing and "
                "gets NaN. A token may see itself.",
                "对角线也被遮住了，第一个词元无处可看，结果是 NaN。词元可以看自己。",
            ),
            Mistake(
                lambda q, k, v: hiding(~future_mask(q, k), q, k).softmax(-1) @ v,
                "the mask is inverted: masked_fill hides the places that are True.",
                "掩码反了：masked_fill 遮住的是取值为 True 的地方。",
            ),
            Mistake(
                lambda q, k, v: hiding(future_mask(q, k), q, k).softmax(1) @ v,
                "dim=1 is the keys' dimension only when there is no batch. Use dim=-1.",
                "只有不带批次时，dim=1 才是键所在的维度，应该用 dim=-1。",
            ),
            Mistake(
                lambda q, k, v: hiding(future_mask(q, k), q, k).softmax(-1),
                "these are the weights. Multiply them by the values.",
                "这是权重，还要再乘以 v。",
            ),
            Mistake(
                lambda q, k, v: hiding(future_mask(q, k), q, k).softmax(-2) @ v,
                "softmax runs down the columns. Each query's row must add up to 1.",
                "softmax 的方向错了：应该让每个查询所在的那一行加起来等于 1。",
            ),
            Mistake(
                lambda q, k, v: causal_attention(k, q, v),
                "queries and keys are swapped. The rows of the scores are the queries.",
                "查询和键放反了：分数矩阵的每一行对应一个查询。",
            ),
        ),
        rules=(NO_ATTENTION,),
    ),
]
