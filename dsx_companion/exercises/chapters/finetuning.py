"""Chapter 18."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake

IGNORED = -100


def labels_of(ids: list[int], mask: list[bool], hidden: int = IGNORED) -> list[int]:
    return [i if scored else hidden for i, scored in zip(ids, mask, strict=True)]


def ids_and_masks(rng: np.random.Generator) -> Iterator[Arguments]:
    yield [5, 6, 7], [False, False, True]
    yield [5, 2, 6, 7, 2], [False, False, False, True, True]
    for length in range(4, 12):
        mask = [False, *(rng.random(length - 2) < 0.5).tolist(), True]
        yield rng.integers(1, 50, length).tolist(), mask


def layers_and_updates(rng: np.random.Generator) -> Iterator[Arguments]:
    def matrix(*shape: int) -> Tensor:
        return torch.tensor(rng.integers(-3, 4, shape), dtype=torch.float32)

    yield torch.eye(2), torch.tensor([[1.0, 2.0]]), torch.tensor([[1.0], [0.0]]), 2
    for n_out, n_in, rank in [(3, 3, 2), (2, 3, 1), (5, 4, 2), (4, 6, 3)]:
        yield matrix(n_out, n_in), matrix(rank, n_in), matrix(n_out, rank), 4 * rank


def divergences(p: Tensor, q: Tensor) -> Tensor:
    return (p * (p / q).log()).sum(dim=-1)


def two_predictions(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([[0.9, 0.1], [0.5, 0.5]]), torch.full((2, 2), 0.5)
    for shape in [(2, 3), (3, 4), (4, 2)]:
        logits = torch.tensor(rng.normal(size=(2, *shape)), dtype=torch.float32)
        yield tuple(logits.softmax(dim=-1))


EXERCISES = [
    Exercise(
        "answer_targets",
        lambda ids, mask: labels_of(ids, mask)[1:],
        ids_and_masks,
        (
            Mistake(
                lambda ids, mask: labels_of(ids[1:], mask[:-1]),
                "the ids are shifted by one and the mask is not, so the answer's "
                "first token is never scored. Shift both.",
                "ID 错开了一位，掩码却没有，回答的第一个词元就漏掉了。两者要一起错开。",
            ),
            Mistake(
                lambda ids, mask: labels_of(ids, mask),
                "the ids are not shifted. A target is the id after its input, so the "
                "first id is never a target.",
                "没有错开。目标是输入的下一个 ID，所以第一个 ID 不是目标。",
            ),
            Mistake(
                lambda ids, mask: labels_of(ids, mask, hidden=0)[1:],
                "0 is a real id, which the model would learn to say. Use -100.",
                "0 是一个真实的 ID，模型会学着去输出它。要用 -100。",
            ),
            Mistake(
                lambda ids, mask: labels_of(ids, [not m for m in mask])[1:],
                "this scores everything except the answer. True in the mask means "
                "that a token is scored.",
                "正好反了，回答以外的词元都在计分。掩码里的 True 表示要计分。",
            ),
        ),
    ),
    Exercise(
        "merge_lora",
        lambda weight, down, up, alpha: weight + alpha / len(down) * up @ down,
        layers_and_updates,
        (
            Mistake(
                lambda weight, down, up, alpha: weight + up @ down,
                "the scale is missing. Multiply the update by alpha / rank.",
                "漏了缩放系数。更新量要乘以 alpha / rank。",
            ),
            Mistake(
                lambda weight, down, up, alpha: weight + alpha * up @ down,
                "the scale is alpha / rank, and the rank is the number of rows in "
                "`down`.",
                "缩放系数是 alpha / rank，其中秩就是 `down` 的行数。",
            ),
            Mistake(
                lambda weight, down, up, alpha: alpha / len(down) * up @ down,
                "this is the update alone. Add it to the frozen weight.",
                "这只是更新量本身，还要加上冻结的权重。",
            ),
            Mistake(
                lambda weight, down, up, alpha: (
                    weight + alpha / len(down) * down.T @ up.T
                ),
                "the update is transposed. A weight is (out, in), so `up` comes first.",
                "更新量转置了。权重的形状是 (out, in)，所以 `up` 要写在前面。",
            ),
        ),
    ),
    Exercise(
        "kl_divergence",
        lambda p, q: divergences(p, q).mean(),
        two_predictions,
        (
            Mistake(
                lambda p, q: divergences(q, p).mean(),
                "p and q are swapped. Each term is multiplied by p, the untuned "
                "model's probability.",
                "p 和 q 反了。求和的权重应该是未微调模型的 p。",
            ),
            Mistake(
                lambda p, q: -divergences(p, q).mean(),
                "the sign is wrong. A KL divergence is never negative: use ln(p / q).",
                "符号反了。KL 散度不会是负数，要用 ln(p / q)。",
            ),
            Mistake(
                lambda p, q: divergences(p, q).sum(),
                "the positions are added up. Take their mean.",
                "各个位置被加在了一起，应该取平均。",
            ),
            Mistake(
                lambda p, q: divergences(p, q).mean() / p.shape[-1],
                "this is a mean over the vocabulary too. Sum over the vocabulary, and "
                "take the mean over the positions alone.",
                "对词表也取了平均。词表上要求和，只对位置取平均。",
            ),
            Mistake(
                lambda p, q: -(p * q.log()).sum(dim=-1).mean(),
                "this is the cross-entropy, which is not 0 when q equals p. Add the "
                "term p ln p.",
                "这是交叉熵，q 等于 p 时它也不是 0。还要加上 p ln p 这一项。",
            ),
        ),
    ),
]
